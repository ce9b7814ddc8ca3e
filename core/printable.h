#pragma once

#include <string>
#include <string_view>

namespace astern {

/// Makes a user's text into one line of valid UTF-8 that cannot control a terminal. Each byte of a control character or
/// of invalid UTF-8 becomes an escape such as `\x1b`. The function is idempotent.
std::string printable(std::string_view text);

}  // namespace astern
