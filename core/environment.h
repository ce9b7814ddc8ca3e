// Reading settings from environment variables. A value that makes no sense gets a warning, and counts as unset.
#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

namespace astern::environment {

/// A value without the white space and the quotes round it, which files of variables and scripts often leave there.
std::string_view trimmed(std::string_view value);

/// A value trimmed and in lower case, for one that is made of keywords.
std::string normalized(std::string_view value);

/// The variable's value, trimmed. It is empty if the variable is not set.
std::string_view read(const char* name);

/// True for 1, true, on or yes, and false for 0, false, off or no, in any case.
bool flag(const char* name);

/// The one of `words` that the variable holds, in any case. It is empty if the variable is unset or invalid.
std::string_view choice(const char* name, std::initializer_list<std::string_view> words);

/// Reads the variable as a whole number from 1 to `most`. Returns nothing if it is unset or invalid.
std::optional<int> count(const char* name, int most);

/// As `count`, but reads the first item of a list such as `4,2`.
std::optional<int> first_count(const char* name, int most);

}  // namespace astern::environment
