#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "astern/core/array_ref.h"

namespace astern::cache {

/// A kind of entry in a signature. Instances are static: a signature refers to them by address.
struct Field {
  std::string_view name;
  /// Says in words what an entry's values mean. Null prints them as a list.
  std::string (*describe)(IntArrayRef values) = nullptr;
  /// Whether the entries that follow, up to the next heading, are about this one.
  bool is_heading = false;
};

/// Everything that a cached thing depends on, as a list of entries. Two signatures are compared whole; the hash only
/// finds the candidates. Each entry knows its field, so that a difference can be explained long afterwards.
class Signature {
 public:
  void add(const Field& field, IntArrayRef values = {}) {
    open_entry_ = words_.size();
    words_.push_back(reinterpret_cast<intptr_t>(&field));
    words_.push_back(0);
    extend(values);
  }
  /// Adds values to the latest entry.
  void extend(IntArrayRef values) {
    for (const int64_t value : values) words_.push_back(value);
    words_[open_entry_ + 1] += static_cast<int64_t>(values.size());
  }
  void append(const Signature& other) { words_.insert(words_.end(), other.words_.begin(), other.words_.end()); }
  void clear() { words_.clear(); }

  uint64_t hash() const;
  bool operator==(const Signature& other) const { return words_ == other.words_; }

  /// How much of the two is the same, counted from the start. Only good for ranking.
  size_t likeness(const Signature& other) const;
  /// The first difference, such as "node 3 (MmBackward0): saved tensor was [8, 4], now [6, 4]"; empty if none.
  std::string change_from(const Signature& old) const;

 private:
  std::vector<int64_t> words_;  // For each entry: its field's address, the number of its values, and those.
  size_t open_entry_ = 0;
};

/// Text as an entry's values, and back.
std::vector<int64_t> pack(std::string_view text);
std::string unpack(IntArrayRef values);

}  // namespace astern::cache
