#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>

#include "cache/signature.h"

namespace astern::cache {

/// A thread-safe map from signatures to immutable things, which drops the least recently used. It knows nothing of
/// their type. Whoever has found one shares its ownership, so eviction is always safe. Make one with `new` and never
/// destroy it.
class Lru {
 public:
  using Item = std::shared_ptr<const void>;

  explicit Lru(int64_t capacity);
  ~Lru() = delete;

  /// Null if there is none.
  Item find(const Signature& key);
  /// Returns what the cache holds for `key`: `item`, unless another thread came first.
  Item insert(const Signature& key, Item item);
  /// For an owner that keeps only a hash and a weak pointer: counts a use. False if the item is no longer here.
  bool touch(uint64_t hash, const Item& item);
  /// How `key` differs from the entry most like it; nothing if the cache is empty.
  std::optional<std::string> change_from_nearest(const Signature& key);

  /// Also zeroes `evictions()`.
  void clear();
  void set_capacity(int64_t capacity);
  int64_t size();
  int64_t evictions();

 private:
  struct Entry {
    Signature key;
    uint64_t hash;
    Item item;
  };
  using Entries = std::list<Entry>;

  Item touch(const Signature& key, uint64_t hash);
  void evict_into(Entries& dropped);

  std::mutex mutex_;  // Items are destroyed only after it is released.
  Entries entries_;   // Most recently used first.
  std::unordered_multimap<uint64_t, Entries::iterator> by_hash_;
  int64_t capacity_;
  int64_t evictions_ = 0;
};

}  // namespace astern::cache
