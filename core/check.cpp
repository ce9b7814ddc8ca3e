#include "core/check.h"

namespace astern {

std::string to_text(IntArrayRef list) {
  std::string text;
  for (const int64_t item : list) text += (text.empty() ? "" : ", ") + std::to_string(item);
  return "[" + text + "]";
}

std::string to_text(Dtype dtype) { return detail::kDtypeTraits.at(static_cast<size_t>(dtype)).name; }

std::string to_text(Dtype dtype, IntArrayRef sizes, Device device) {
  return fmt::format("{} {}{}", dtype, sizes, device.is_cpu() ? "" : " on " + device.str());
}

void throw_error(fmt::string_view format, fmt::format_args args) { throw Error(fmt::vformat(format, args)); }

void throw_internal_error(const char* condition, const char* file, int line) {
  throw InternalError(fmt::format("astern has a bug: expected {} at {}:{}", condition, file, line));
}

}  // namespace astern
