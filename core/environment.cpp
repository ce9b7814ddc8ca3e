#include "core/environment.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>

#include "core/log.h"

namespace astern::environment {
namespace {

constexpr std::array<std::string_view, 6> kWordsForOn{"1", "true", "on", "yes", "t", "y"};
constexpr std::array<std::string_view, 7> kWordsForOff{"", "0", "false", "off", "no", "f", "n"};

void warn_of_value(const char* name, std::string_view advice) {
  logging::warn_of_setting(fmt::format("{} is \"{}\", which is ignored; use {}", name, read(name), advice));
}

std::optional<int> parse_count(const char* name, std::string_view digits, int most) {
  if (read(name).empty()) return std::nullopt;
  int number = 0;
  const char *begin = digits.data(), *end = begin + digits.size();
  if (std::from_chars(begin, end, number).ptr == end && number >= 1 && number <= most) return number;
  warn_of_value(name, fmt::format("a number from 1 to {}", most));
  return std::nullopt;
}

}  // namespace

std::string_view trimmed(std::string_view value) {
  constexpr std::string_view kPadding = " \t\r\n\"'";
  value.remove_prefix(std::min(value.find_first_not_of(kPadding), value.size()));
  return value.substr(0, value.find_last_not_of(kPadding) + 1);
}

std::string normalized(std::string_view value) {
  std::string text(trimmed(value));
  // Not `tolower`, whose result depends on the program's locale.
  for (char& c : text) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return text;
}

std::string_view read(const char* name) {
  const char* value = std::getenv(name);
  return trimmed(value != nullptr ? value : "");
}

bool flag(const char* name) {
  const std::string word = normalized(read(name));
  if (std::ranges::count(kWordsForOn, word) != 0) return true;
  if (std::ranges::count(kWordsForOff, word) == 0) warn_of_value(name, "0 or 1");
  return false;
}

std::string_view choice(const char* name, std::initializer_list<std::string_view> words) {
  const std::string word = normalized(read(name));
  if (const auto* found = std::ranges::find(words, word); found != words.end()) return *found;
  if (!word.empty()) warn_of_value(name, fmt::format("{}", fmt::join(words, " or ")));
  return {};
}

std::optional<int> count(const char* name, int most) { return parse_count(name, read(name), most); }

std::optional<int> first_count(const char* name, int most) {
  const std::string_view list = read(name);
  return parse_count(name, trimmed(list.substr(0, list.find(','))), most);
}

}  // namespace astern::environment
