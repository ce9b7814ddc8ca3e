#include "core/check.h"

#include <array>

namespace astern {

std::string to_text(IntArrayRef list) {
  std::string text;
  for (const int64_t item : list) text += (text.empty() ? "" : ", ") + std::to_string(item);
  return "[" + text + "]";
}

std::string to_text(Dtype dtype) {
  constexpr std::array kNames{"bool", "uint8", "int32", "int64", "float32", "float64", "complex64", "complex128"};
  return kNames.at(static_cast<size_t>(dtype));
}

std::string to_text(Dtype dtype, IntArrayRef sizes, Device device) {
  return fmt::format("{} {}{}", dtype, sizes, device.is_cpu() ? "" : " on " + device.str());
}

void throw_error(fmt::string_view format, fmt::format_args args) { throw Error(fmt::vformat(format, args)); }

void throw_internal_error(const char* condition, const char* file, int line) {
  throw InternalError(fmt::format("astern has a bug: expected {} at {}:{}", condition, file, line));
}

}  // namespace astern
