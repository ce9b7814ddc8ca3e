// From a text file to GPT-2's tokens, and back. Nothing here is about astern.
#pragma once

#include <algorithm>
#include <array>
#include <cctype>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <map>
#include <memory>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gpt {

/// The file's bytes, less a byte-order mark, with every line ending as `\n`.
inline std::string read_text(const std::string& path) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rb"), std::fclose);
  std::string text;
  for (int byte, last = 0; file && (byte = std::getc(file.get())) != EOF; last = byte) {
    if (byte == 0) throw std::runtime_error(path + ": the file is binary or UTF-16; convert it to UTF-8 text");
    if (byte != '\n' || last != '\r') text += byte == '\r' ? '\n' : static_cast<char>(byte);
  }
  if (!file || std::ferror(file.get())) throw std::runtime_error(path + ": " + std::strerror(errno));
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  if (text.empty()) throw std::runtime_error(path + ": the file is empty");
  return text;
}

/// Byte-level byte-pair encoding. The tokens are the 256 bytes, then one for each merge in order, then `kEndOfText`.
class Tokenizer {
 public:
  /// `merges` is the text of a merges.txt. With none, the tokens are just the bytes.
  explicit Tokenizer(std::string merges = "") : merges_(std::move(merges)) {
    // The file spells each byte as a visible character: the visible ones of Latin-1, which come first, as themselves,
    // and the others as U+0100 and on.
    std::map<std::string, int64_t> spelled;
    int spare = 0x100;
    for (const bool visible : {true, false}) {
      for (int byte = 0; byte < 256; ++byte) {
        if (visible != ((byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD))) continue;
        spelled[utf8(visible ? byte : spare++)] = byte_tokens_[byte] = add({static_cast<char>(byte)});
      }
    }
    std::istringstream lines(merges_);
    for (std::string line; std::getline(lines, line);) {
      if (line.empty() || line.starts_with("#version")) continue;
      const size_t space = line.find(' ');
      const auto left = spelled.find(line.substr(0, space)), right = spelled.find(line.substr(space + 1));
      if (space == std::string::npos || left == spelled.end() || right == spelled.end()) {
        throw std::runtime_error("merges.txt is damaged: \"" + line.substr(0, 80) + "\" is not two known tokens");
      }
      const int64_t token = add(texts_[left->second] + texts_[right->second]);
      spelled[left->first + right->first] = merged_[{left->second, right->second}] = token;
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
        for (const int64_t token : encode_word(rest.substr(0, length))) tokens.push_back(token);
        rest.remove_prefix(length);
      }
      if (end == text.npos) return tokens;
      tokens.push_back(size() - 1);
      text.remove_prefix(end + kEndOfText.size());
    }
  }

 private:
  static constexpr std::string_view kEndOfText = "<|endoftext|>";

  static std::string utf8(int code) {
    if (code < 0x80) return {static_cast<char>(code)};
    return {static_cast<char>(0xC0 | code >> 6), static_cast<char>(0x80 | (code & 0x3F))};
  }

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

  // Makes the earliest merge that applies, everywhere in the word, until none does.
  std::vector<int64_t> encode_word(std::string_view word) const {
    std::vector<int64_t> tokens;
    for (const unsigned char byte : word) tokens.push_back(byte_tokens_[byte]);
    const auto merge_at = [&](size_t i) {
      const auto found = i + 1 < tokens.size() ? merged_.find({tokens[i], tokens[i + 1]}) : merged_.end();
      return found == merged_.end() ? size() : found->second;
    };
    while (true) {
      int64_t earliest = size();
      for (size_t i = 0; i < tokens.size(); ++i) earliest = std::min(earliest, merge_at(i));
      if (earliest == size()) return tokens;
      std::vector<int64_t> fewer;
      for (size_t i = 0; i < tokens.size(); ++i) {
        const bool merges = merge_at(i) == earliest;
        fewer.push_back(merges ? earliest : tokens[i]);
        if (merges) ++i;
      }
      tokens = std::move(fewer);
    }
  }

  int64_t add(std::string text) {
    texts_.push_back(std::move(text));
    return size() - 1;
  }

  std::string merges_;
  std::vector<std::string> texts_;  // By token.
  std::array<int64_t, 256> byte_tokens_{};
  std::map<std::pair<int64_t, int64_t>, int64_t> merged_;
};

}  // namespace gpt
