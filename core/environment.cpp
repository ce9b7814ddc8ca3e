#include "core/environment.h"

#include <fmt/core.h>

#include <charconv>
#include <cstdlib>
#include <string_view>

#include "core/log.h"

namespace astern::environment {
namespace {

std::string_view read(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace

bool flag(const char* name) {
  const std::string_view value = read(name);
  if (!value.empty() && value != "0" && value != "1") {
    logging::warn_of_setting(fmt::format("{} is \"{}\", which is ignored; use 0 or 1", name, value));
  }
  return value == "1";
}

std::optional<int> count(const char* name, int most) {
  const std::string_view value = read(name);
  if (value.empty()) return std::nullopt;
  int number = 0;
  const char *begin = value.data(), *end = begin + value.size();
  if (std::from_chars(begin, end, number).ptr == end && number >= 1 && number <= most) return number;
  logging::warn_of_setting(fmt::format("{} is \"{}\", which is ignored; use a number from 1 to {}", name, value, most));
  return std::nullopt;
}

}  // namespace astern::environment
