// What the examples' tokenizers share: byte-level byte-pair encoding. Nothing here is about astern.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace byte_pairs {

/// Files spell each byte as a visible character: the visible ones of Latin-1, which come first, as themselves, and the
/// others as U+0100 and on. This gives each byte with its UTF-8 spelling, in that order.
inline std::vector<std::pair<int, std::string>> alphabet() {
  std::vector<std::pair<int, std::string>> letters;
  int spare = 0x100;
  for (const bool visible : {true, false}) {
    for (int byte = 0; byte < 256; ++byte) {
      if (visible != ((byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD))) continue;
      const int code = visible ? byte : spare++;
      letters.emplace_back(byte, code < 0x80 ? std::string{static_cast<char>(code)}
                                             : std::string{static_cast<char>(0xC0 | code >> 6),
                                                           static_cast<char>(0x80 | (code & 0x3F))});
    }
  }
  return letters;
}

class Encoder {
 public:
  /// Earlier merges go first.
  void add_merge(int64_t left, int64_t right, int64_t merged) {
    merges_.emplace(std::pair(left, right), Merge{merges_.size(), merged});
  }

  /// Appends the word's tokens. It makes the earliest merge that applies, everywhere in the word, until none does.
  void encode(std::string_view word, std::vector<int64_t>& all) const {
    std::vector<int64_t> tokens;
    for (const unsigned char byte : word) tokens.push_back(tokens_of_bytes[byte]);
    const Merge none{merges_.size(), 0};
    const auto merge_at = [&](size_t i) {
      const auto found = i + 1 < tokens.size() ? merges_.find({tokens[i], tokens[i + 1]}) : merges_.end();
      return found == merges_.end() ? none : found->second;
    };
    while (true) {
      Merge earliest = none;
      for (size_t i = 0; i < tokens.size(); ++i) earliest = std::min(earliest, merge_at(i));
      if (earliest == none) break;
      std::vector<int64_t> fewer;
      for (size_t i = 0; i < tokens.size(); ++i) {
        const bool merges = merge_at(i) == earliest;
        fewer.push_back(merges ? earliest.token : tokens[i]);
        if (merges) ++i;
      }
      tokens = std::move(fewer);
    }
    all.insert(all.end(), tokens.begin(), tokens.end());
  }

  std::array<int64_t, 256> tokens_of_bytes{};

 private:
  struct Merge {
    auto operator<=>(const Merge&) const = default;

    size_t rank;
    int64_t token;
  };

  std::map<std::pair<int64_t, int64_t>, Merge> merges_;
};

}  // namespace byte_pairs
