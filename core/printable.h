#pragma once

#include <string>
#include <string_view>

namespace astern {

/// A user's text as one line of valid UTF-8 that a terminal only shows. Each byte of a control character, or of no
/// character at all, becomes an escape such as `\x1b`. Doing it twice changes nothing more.
std::string printable(std::string_view text);

}  // namespace astern
