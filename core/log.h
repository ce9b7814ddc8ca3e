#pragma once

#include <cstdint>
#include <string_view>

namespace astern::logging {

enum class Channel : uint8_t { kCache, kHooks, kGraph, kKernels };

/// Cheap. Ask before formatting a line.
bool enabled(Channel channel);

/// Does nothing if the channel is off.
void info(Channel channel, std::string_view line);

/// Always written.
void warn(Channel channel, std::string_view line);

/// A warning about an environment variable.
void warn_of_setting(std::string_view line);

/// A warning about a call that is allowed, but is likely to be a mistake.
void warn_of_use(std::string_view line);

}  // namespace astern::logging
