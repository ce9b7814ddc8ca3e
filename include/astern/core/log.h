#pragma once

#include <functional>
#include <string_view>

namespace astern {

enum class LogLevel { kInfo, kWarning };

using LogSink = std::function<void(LogLevel level, std::string_view channel, std::string_view line)>;

/// Sends warnings, and the lines of the channels that are on, to `sink` in place of stderr. An empty sink restores
/// stderr. The sink is called on the thread that logs, one call at a time.
void set_log_sink(LogSink sink);

/// Turns on exactly these channels, written as for `ASTERN_LOG`: a comma-separated list of `cache`, `hooks`, `graph`
/// and `kernels`, or `all`, or nothing. Throws on an unknown name.
void set_log_channels(std::string_view channels);

}  // namespace astern
