// From text to SmolLM2's tokens, and back, by its tokenizer.json. Nothing here is about astern.
#pragma once

#define PCRE2_CODE_UNIT_WIDTH 8
#include <nlohmann/json.hpp>
#include <pcre2.h>

#include <algorithm>
#include <array>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "byte_pairs.h"

namespace llama {

/// Byte-level byte-pair encoding of GPT-2's words, except that each digit is a word.
class Tokenizer {
 public:
  explicit Tokenizer(const nlohmann::json& json) {
    const nlohmann::json &model = json.at("model"), &steps = json.at("pre_tokenizer");
    if (model.at("type") != "BPE" || !json.at("normalizer").is_null() || !steps.is_object() ||
        steps.value("/pretokenizers/0/individual_digits"_json_pointer, false) != true ||
        steps.value("/pretokenizers/1/type"_json_pointer, "") != "ByteLevel") {
      throw std::runtime_error(
          "tokenizer.json: only SmolLM2's kind is supported: single digits, and then byte-level BPE");
    }
    const std::unordered_map<std::string, int64_t> spelled = model.at("vocab");
    std::unordered_map<std::string, char> bytes;
    for (const auto& [byte, letter] : byte_pairs::alphabet()) {
      bytes[letter] = static_cast<char>(byte);
      const auto found = spelled.find(letter);
      pairs_.tokens_of_bytes[byte] = found != spelled.end() ? found->second : kNoToken;
    }
    for (const auto& [letters, token] : spelled) {
      for (size_t at = 0, length = 0; at < letters.size(); at += length) {
        length = static_cast<unsigned char>(letters[at]) < 0x80 ? 1 : 2;
        texts_[token] += bytes[letters.substr(at, length)];
      }
    }
    for (const nlohmann::json& merge : model.at("merges")) {
      const std::string both = merge.is_string()
                                   ? merge.get<std::string>()
                                   : merge.at(0).get<std::string>() + " " + merge.at(1).get<std::string>();
      const std::string left = both.substr(0, both.find(' ')), right = both.substr(both.find(' ') + 1);
      const nlohmann::json& vocabulary = model.at("vocab");
      pairs_.add_merge(vocabulary.at(left), vocabulary.at(right), vocabulary.at(left + right));
    }
    for (const nlohmann::json& added : json.at("added_tokens"))
      specials_[texts_[added.at("id")] = added.at("content")] = added.at("id");
  }

  std::string decode(int64_t token) const { return texts_.contains(token) ? texts_.at(token) : ""; }
  /// Whether it is one such as `<|im_end|>`.
  bool is_special(int64_t token) const { return specials_.contains(decode(token)); }

  /// Throws unless the text is UTF-8. The few control characters that have no token are left out.
  std::vector<int64_t> encode(std::string_view text) const {
    std::string alone = "\\p{N}";
    for (const auto& [special, token] : specials_) alone.insert(0, "\\Q" + special + "\\E|");
    const Pattern separators(alone);
    const Pattern words(R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+|\p{N})");
    separators.check(text);
    std::vector<int64_t> tokens;
    while (!text.empty()) {
      const std::string_view separator = separators.find(text);
      for (std::string_view rest(text.begin(), separator.begin()); !rest.empty();) {
        const std::string_view word = words.find(rest);
        pairs_.encode(word, tokens);
        rest.remove_prefix(word.size());
      }
      const auto special = specials_.find(separator);
      special != specials_.end() ? tokens.push_back(special->second) : pairs_.encode(separator, tokens);
      text = {separator.end(), text.end()};
    }
    std::erase(tokens, kNoToken);
    return tokens;
  }

 private:
  static constexpr int64_t kNoToken = -1;

  class Pattern {
   public:
    explicit Pattern(const std::string& source) {
      int error = 0;
      size_t place = 0;
      code_.reset(pcre2_compile(units(source), source.size(), PCRE2_UTF | PCRE2_UCP, &error, &place, nullptr));
      if (!code_) throw std::runtime_error("tokenizer.json: an added token cannot be searched for");
    }

    void check(std::string_view text) const {
      if (match(text, 0) < PCRE2_ERROR_NOMATCH)
        throw std::runtime_error("the text is not UTF-8, from byte " +
                                 std::to_string(pcre2_get_startchar(found_.get())));
    }

    /// The first match in a checked text, or else its empty end.
    std::string_view find(std::string_view text) const {
      if (match(text, PCRE2_NO_UTF_CHECK) < 0) return text.substr(text.size());
      const size_t* ends = pcre2_get_ovector_pointer(found_.get());
      return text.substr(ends[0], ends[1] - ends[0]);
    }

   private:
    static PCRE2_SPTR units(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.begin()); }
    int match(std::string_view text, uint32_t options) const {
      return pcre2_match(code_.get(), units(text), text.size(), 0, options, found_.get(), nullptr);
    }

    std::unique_ptr<pcre2_code, void (*)(pcre2_code*)> code_{nullptr, pcre2_code_free};
    std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> found_{pcre2_match_data_create(1, nullptr),
                                                                          pcre2_match_data_free};
  };

  byte_pairs::Encoder pairs_;
  std::unordered_map<int64_t, std::string> texts_;
  std::map<std::string, int64_t, std::less<>> specials_;
};

}  // namespace llama
