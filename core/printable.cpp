#include "core/printable.h"

#include <fmt/core.h>

#include <array>
#include <bit>

namespace astern {
namespace {

// Besides the C0 and C1 controls, this counts Unicode's line separators and the characters that change the direction of
// text.
bool is_control(char32_t code) {
  return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
         (code >= 0x2066 && code <= 0x2069);
}

// The length in bytes of the text's first character, or 0 if that is invalid or is a control character.
size_t shown_length(std::string_view text) {
  const auto first = static_cast<unsigned char>(text[0]);
  const auto length = static_cast<size_t>(std::countl_one(first));
  if (length == 0) return is_control(first) ? 0 : 1;
  if (length == 1 || length > 4 || length > text.size()) return 0;
  char32_t code = first & (0x7fU >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if ((byte & 0xc0) != 0x80) return 0;
    code = code << 6 | (byte & 0x3f);
  }
  constexpr std::array<char32_t, 5> kLeastByLength{0, 0, 0x80, 0x800, 0x10000};
  const bool is_valid = code >= kLeastByLength[length] && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
  return is_valid && !is_control(code) ? length : 0;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const size_t length = shown_length(text);
    shown += length > 0 ? std::string(text.substr(0, length))
                        : fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    text.remove_prefix(length > 0 ? length : 1);
  }
  return shown;
}

}  // namespace astern
