#pragma once

#include <string>

namespace astern {

/// The linker's hash of the program or library that holds this address, in hexadecimal. Empty if it has none.
std::string build_id_at(const void* address);

}  // namespace astern
