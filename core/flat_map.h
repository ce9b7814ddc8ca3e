#pragma once

#include <tsl/robin_map.h>

#include "core/hash.h"

namespace astern {

/// For addresses and lists of numbers. The table takes a hash's low bits, in which addresses hardly differ.
struct MixedHash {
  size_t operator()(const void* address) const { return (*this)(IntArrayRef(std::bit_cast<int64_t>(address))); }
  size_t operator()(IntArrayRef words) const {
    uint64_t hash = 0;
    mix(hash, words);
    return hash;
  }
};

/// A hash table that allocates nothing for an entry. Inserting moves the others.
template <class Key, class Value>
using FlatMap = tsl::robin_map<Key, Value, MixedHash>;

}  // namespace astern
