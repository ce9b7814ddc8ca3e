// Reading settings from environment variables. A value that makes no sense gets a warning, and counts as unset.
#pragma once

#include <optional>

namespace astern::environment {

/// Whether the variable is 1 rather than 0.
bool flag(const char* name);

/// A whole number from 1 to `most`.
std::optional<int> count(const char* name, int most);

}  // namespace astern::environment
