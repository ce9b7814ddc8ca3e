// From text to GPT-2's tokens, and back. Nothing here is about astern.
#pragma once

#include <cctype>
#include <cstdint>
#include <map>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "byte_pairs.h"

namespace gpt {

/// Byte-level byte-pair encoding. The tokens are the 256 bytes, then one for each merge in order, then `kEndOfText`.
class Tokenizer {
 public:
  /// `merges` is the text of a merges.txt. With none, the tokens are just the bytes.
  explicit Tokenizer(std::string merges = "") : merges_(std::move(merges)) {
    std::map<std::string, int64_t> spelled;
    for (const auto& [byte, letter] : byte_pairs::alphabet())
      spelled[letter] = pairs_.tokens_of_bytes[byte] = add({static_cast<char>(byte)});
    std::istringstream lines(merges_);
    for (std::string line; std::getline(lines, line);) {
      if (line.empty() || line.starts_with("#version")) continue;
      const size_t space = line.find(' ');
      const auto left = spelled.find(line.substr(0, space)), right = spelled.find(line.substr(space + 1));
      if (space == std::string::npos || left == spelled.end() || right == spelled.end()) {
        throw std::runtime_error("merges.txt is damaged: \"" + line.substr(0, 80) + "\" is not two known tokens");
      }
      const int64_t token = add(texts_[left->second] + texts_[right->second]);
      spelled[left->first + right->first] = token;
      pairs_.add_merge(left->second, right->second, token);
    }
    if (!merges_.empty()) add(std::string(kEndOfText));
  }

  int64_t size() const { return std::ssize(texts_); }
  const std::string& merges() const { return merges_; }
  const std::string& decode(int64_t token) const { return texts_.at(token); }

  std::vector<int64_t> encode(std::string_view text) const {
    std::vector<int64_t> tokens;
    while (true) {
      const size_t end = merges_.empty() ? text.npos : text.find(kEndOfText);
      for (std::string_view rest = text.substr(0, end); !rest.empty();) {
        const size_t length = first_word_length(rest);
        pairs_.encode(rest.substr(0, length), tokens);
        rest.remove_prefix(length);
      }
      if (end == text.npos) return tokens;
      tokens.push_back(size() - 1);
      text.remove_prefix(end + kEndOfText.size());
    }
  }

 private:
  static constexpr std::string_view kEndOfText = "<|endoftext|>";

  // A word is a contraction, or a run of one kind of character, perhaps after a space. This is exactly GPT-2's rule for
  // ASCII. Any other character counts as a letter, so it may get other tokens, which still decode to the same text.
  static size_t first_word_length(std::string_view text) {
    for (const std::string_view contraction : {"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"}) {
      if (text.starts_with(contraction)) return contraction.size();
    }
    const auto kind = [&](size_t i) {
      const unsigned char c = text[i];
      return c >= 0x80 || std::isalpha(c) ? 'a' : std::isdigit(c) ? '0' : std::isspace(c) ? ' ' : '.';
    };
    size_t end = text.size() > 1 && text[0] == ' ' ? 2 : 1;
    while (end < text.size() && kind(end) == kind(end - 1)) ++end;
    const bool leaves_a_space = kind(end - 1) == ' ' && end > 1 && end < text.size();  // For the next word.
    return leaves_a_space ? end - 1 : end;
  }

  int64_t add(std::string text) {
    texts_.push_back(std::move(text));
    return size() - 1;
  }

  std::string merges_;
  std::vector<std::string> texts_;  // By token.
  byte_pairs::Encoder pairs_;
};

}  // namespace gpt
