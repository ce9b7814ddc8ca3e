// A signature is the key of a cached thing. It is a list of entries, each of which is a field, such as a tensor's
// sizes, and some integer values. Fields know how to describe their values, so a miss can be explained in words.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "astern/core/scalar.h"
#include "core/small_vector.h"

namespace astern::cache {

/// How a field's entries are treated when two signatures are compared for an explanation.
enum class FieldRole : uint8_t {
  kPlain,
  kHeading,   // The entries that follow, up to the next heading, are about this one.
  kOptional,  // The entry may be added or removed while those around it stay.
};

/// A kind of entry in a signature. Instances are static: a signature refers to them by address.
struct Field {
  std::string_view name;
  /// Says in words what an entry's values mean. Null prints them as a list.
  std::string (*describe)(IntArrayRef values) = nullptr;
  FieldRole role = FieldRole::kPlain;
  std::string_view remedy = {};  // See `Change`.
  /// Says which part of an entry differs, and how. It is optional, and is for entries that hold several things.
  std::string (*describe_change)(IntArrayRef was, IntArrayRef now) = nullptr;
};

/// Why something was not found.
struct Change {
  std::string text;
  /// Advice, as a string literal, for when this change keeps happening. Empty stands for the usual advice, which is to
  /// keep shapes and graphs the same.
  std::string_view remedy = {};
};

inline constexpr std::string_view kPassAsTensor = "Pass a number that keeps changing as a 0-dim tensor";
inline constexpr std::string_view kRaiseCapacity = "Raise cache::set_capacity, or use fewer shapes";

/// Everything that a cached thing depends on, as a list of entries. Two signatures are compared whole; the hash only
/// finds the candidates. Each entry knows its field, so that a difference can be explained long afterwards.
class Signature {
 public:
  static constexpr int64_t kUnrelated = INT64_MAX;

  // This is forced inline, since every hit builds a signature with hundreds of these calls.
  [[gnu::always_inline]] void add(const Field& field, IntArrayRef values = {}) {
    open_entry_ = words_.size();
    words_.append({reinterpret_cast<intptr_t>(&field), static_cast<int64_t>(values.size())});
    words_.append(values);
  }
  /// Adds values to the latest entry.
  [[gnu::always_inline]] void extend(IntArrayRef values) {
    words_.append(values);
    words_[open_entry_ + 1] += static_cast<int64_t>(values.size());
  }
  /// Attaches the user's name for the subject of the latest entry, unless `text` is empty. Names appear only in
  /// explanations, and play no part in hashing or comparing.
  void name(std::string text);
  void append(const Signature& other);
  void clear();

  IntArrayRef words() const { return words_; }
  uint64_t hash() const;
  bool operator==(const Signature& other) const;
  bool starts_with(const Signature& other) const;

  /// Measures how unlike two signatures are, section by section, where a section is a heading and the entries under it.
  /// A different heading counts for more than different entries under the same heading. Counting may stop at `enough`.
  /// Signatures that start with different fields are `kUnrelated`.
  int64_t distance(const Signature& other, int64_t enough = kUnrelated) const;
  /// The first difference, such as "node 3 (MmBackward0): saved tensor was [8, 4], now [6, 4]"; empty if none.
  Change change_from(const Signature& old) const;

 private:
  class Reader;

  SmallVector<int64_t, 16> words_;  // For each entry: its field's address, the number of its values, and the values.
  size_t open_entry_ = 0;
  std::map<size_t, std::string> names_;  // Keyed by the position of the entry in `words_`.
};

/// Functions for `Field::describe`, for fields that have one value.
std::string describe_integer(IntArrayRef values);
std::string describe_on_or_off(IntArrayRef values);
std::string describe_dtype(IntArrayRef values);

/// Adds a number, which `field` describes with `describe_number`.
void add_number(Signature& signature, const Field& field, const Scalar& value);
std::string describe_number(IntArrayRef values);

/// These encode text as an entry's values, and decode it again.
std::vector<int64_t> pack(std::string_view text);
std::string unpack(IntArrayRef values);

}  // namespace astern::cache
