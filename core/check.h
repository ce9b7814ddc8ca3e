// Raising errors, and formatting the library's own types in their messages.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

#include "astern/core/array_ref.h"
#include "astern/core/device.h"
#include "astern/core/dtype.h"
#include "astern/core/error.h"
#include "astern/core/scalar.h"
#include "core/dtypes.h"
#include "core/small_vector.h"

namespace astern {

std::string to_text(IntArrayRef list);  // [2, 3]
std::string to_text(Dtype dtype);       // float32
std::string to_text(const Scalar& value);
inline std::string to_text(Device device) { return device.str(); }
/// Gives text such as "float32 [2, 3]", followed by a device such as " on cuda:0" unless that is the CPU.
std::string to_text(Dtype dtype, IntArrayRef sizes, Device device);

[[noreturn]] void throw_error(fmt::string_view format, fmt::format_args args);
[[noreturn]] void throw_internal_error(const char* condition, const char* file, int line);

/// Throws an `Error`. A message starts with the op's name, and says what was found and what to do.
template <class... Args>
[[noreturn]] void fail(fmt::format_string<const Args&...> format, const Args&... args) {
  throw_error(format, fmt::make_format_args(args...));
}

/// Thrown when code that is being traced does what a cached program could not repeat. Whoever began the trace catches
/// it, and runs that code on real tensors. The message completes "it ...".
class Untraceable : public Error {
 public:
  using Error::Error;
};

/// A device, or the host, has no room for what was asked.
class OutOfMemory : public Error {
 public:
  using Error::Error;
};

/// Formats whatever has a `to_text`.
struct TextFormatter {
  static constexpr auto parse(fmt::format_parse_context& context) { return context.begin(); }
  template <class T>
  auto format(const T& value, fmt::format_context& context) const {
    return fmt::format_to(context.out(), "{}", to_text(value));
  }
};

}  // namespace astern

template <>
struct fmt::formatter<astern::IntArrayRef> : astern::TextFormatter {};
template <>
struct fmt::formatter<astern::Dims> : astern::TextFormatter {};
template <>
struct fmt::formatter<astern::Dtype> : astern::TextFormatter {};
template <>
struct fmt::formatter<astern::Device> : astern::TextFormatter {};
template <>
struct fmt::formatter<astern::Scalar> : astern::TextFormatter {};

/// Checks one of the library's own invariants, in every build.
#define ASTERN_ASSERT(condition) \
  (static_cast<bool>(condition) ? void() : ::astern::throw_internal_error(#condition, __FILE__, __LINE__))
