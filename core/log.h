#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "astern/core/log.h"

namespace astern::logging {

enum class Channel : uint8_t { kCache, kHooks, kGraph, kKernels };
inline constexpr std::array<std::string_view, 4> kChannelNames{"cache", "hooks", "graph", "kernels"};

/// Whether the channel is on. It is cheap, so call it before formatting a line.
bool enabled(Channel channel);

// A line may hold the user's text, and so is made `printable`.

/// Does nothing if the channel is off.
void info(Channel channel, std::string_view line);
/// Writes several lines as one entry of the log.
void write_lines(LogLevel level, Channel channel, std::string_view lines);

/// Writes a warning, even if the channel is off.
inline void warn(Channel channel, std::string_view line) {
  log_warning(kChannelNames[static_cast<size_t>(channel)], line);
}

/// A warning about an environment variable.
inline void warn_of_setting(std::string_view line) { log_warning("settings", line); }

/// A warning about a call that is allowed, but is likely to be a mistake.
inline void warn_of_use(std::string_view line) { log_warning("use", line); }

}  // namespace astern::logging
