#pragma once

#include <memory>

namespace astern {

/// While the result lives, `dlclose` does not unload the shared library that holds `address`. Null for an address in
/// the program itself.
std::shared_ptr<void> keep_loaded(const void* address);

}  // namespace astern
