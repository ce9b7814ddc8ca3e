#pragma once

#include <string>
#include <typeinfo>

namespace astern {

/// The type as it is written in source code. The string lives as long as the process.
const std::string& type_name(const std::type_info& type);

}  // namespace astern
