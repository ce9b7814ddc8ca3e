#pragma once

#include <cstdint>
#include <deque>
#include <list>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "cache/signature.h"

namespace astern::cache {

/// A thread-safe map from signatures to immutable items, which drops the least recently used. It knows nothing of their
/// type. A caller that finds an item shares its ownership, so eviction is always safe. Make an `Lru` with `new` and
/// never destroy it.
class Lru {
 public:
  using Item = std::shared_ptr<const void>;

  explicit Lru(int64_t capacity);
  ~Lru() = delete;

  /// Returns the item for `key` and marks it as recently used, or returns null.
  Item find(const Signature& key);
  /// Returns what the cache holds for `key`: `item`, unless another thread came first.
  Item insert(const Signature& key, Item item);
  /// Marks `item` as recently used, for a caller that keeps only its key's hash and a weak pointer to it. Returns false
  /// if the item is no longer in the cache.
  bool touch(uint64_t hash, const Item& item);
  /// Removes `item`, whose key has this hash, if it is in the cache.
  void erase(uint64_t hash, const Item& item);
  /// Says why `key` is not in the cache: that it was evicted, or else how it differs from the entry most like it.
  Change explain_miss(const Signature& key);

  /// Drops every item, and zeroes `evictions()`.
  void clear();
  void set_capacity(int64_t capacity);
  /// Drops the least recently used item. Returns false if the cache is empty.
  bool evict_one();
  int64_t capacity();
  int64_t size();
  int64_t evictions();

 private:
  struct Entry {
    Signature key;
    uint64_t hash;
    Item item;
  };
  using Entries = std::list<Entry>;
  using Index = std::unordered_multimap<uint64_t, Entries::iterator>;

  Item touch(const Signature& key, uint64_t hash);
  Index::iterator locate(uint64_t hash, const Item& item);
  void remove_into(Entries& dropped, Index::iterator place);
  void evict_into(Entries& dropped, int64_t most_left);

  std::mutex mutex_;  // Items are destroyed only after it is released.
  Entries entries_;   // Most recently used first.
  Index by_hash_;
  std::deque<uint64_t> evicted_;  // The hashes of the keys that were evicted most recently.
  int64_t capacity_;
  int64_t evictions_ = 0;
};

}  // namespace astern::cache
