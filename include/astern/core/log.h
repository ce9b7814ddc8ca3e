#pragma once

#include <functional>
#include <string_view>

#pragma GCC visibility push(default)
namespace astern {

/// Information is logged only on channels that are on; a warning always is.
enum class LogLevel { kInfo, kWarning };

/// Receives one line. The views last only until it returns.
using LogSink = std::function<void(LogLevel level, std::string_view channel, std::string_view line)>;

/// Sends warnings, and the lines of the channels that are on, to `sink` in place of stderr. An empty sink restores
/// stderr. The sink is called on the thread that logs, one call at a time. It is kept until it is replaced, so
/// replace it before what it refers to is destroyed, or its plug-in is closed.
void set_log_sink(LogSink sink);

/// Turns on exactly these channels, written as for `ASTERN_LOG`: a comma-separated list of `cache`, `hooks`, `graph`
/// and `kernels`, or `all`, or nothing, in any case. Throws on an unknown name.
void set_log_channels(std::string_view channels);

/// Logs a warning in the same way as the library's own warnings. Any control character in `line` is escaped.
void log_warning(std::string_view channel, std::string_view line);

}  // namespace astern
#pragma GCC visibility pop
