#pragma once

#include <memory>
#include <string>

namespace astern {

/// While the result lives, `dlclose` does not unload the shared library that holds `address`. Null for an address in
/// the program itself.
std::shared_ptr<void> keep_loaded(const void* address);

/// The folder from which the shared library that holds `address` was loaded, as an absolute path.
std::string folder_of_library(const void* address);

}  // namespace astern
