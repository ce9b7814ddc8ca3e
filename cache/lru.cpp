#include "cache/lru.h"

#include <algorithm>

#include "core/fork.h"

namespace astern::cache {

Lru::Lru(int64_t capacity) : capacity_(capacity) { hold_across_fork(mutex_); }

Lru::Item Lru::find(const Signature& key) {
  const uint64_t hash = key.hash();
  const std::lock_guard lock(mutex_);
  return touch(key, hash);
}

Lru::Item Lru::insert(const Signature& key, Item item) {
  const uint64_t hash = key.hash();
  Entries dropped;
  const std::lock_guard lock(mutex_);
  if (Item earlier = touch(key, hash)) return earlier;
  entries_.push_front({key, hash, item});
  by_hash_.emplace(hash, entries_.begin());
  evict_into(dropped);
  return item;
}

bool Lru::touch(uint64_t hash, const Item& item) {
  const std::lock_guard lock(mutex_);
  const auto [first, last] = by_hash_.equal_range(hash);
  const auto found = std::find_if(first, last, [&](const auto& pair) { return pair.second->item == item; });
  if (found != last) entries_.splice(entries_.begin(), entries_, found->second);
  return found != last;
}

std::optional<std::string> Lru::change_from_nearest(const Signature& key) {
  const std::lock_guard lock(mutex_);
  if (entries_.empty()) return std::nullopt;
  const auto nearest = std::ranges::max_element(entries_, {}, [&](const Entry& e) { return key.likeness(e.key); });
  return key.change_from(nearest->key);
}

void Lru::clear() {
  Entries dropped;
  const std::lock_guard lock(mutex_);
  dropped.swap(entries_);
  by_hash_.clear();
  evictions_ = 0;
}

void Lru::set_capacity(int64_t capacity) {
  Entries dropped;
  const std::lock_guard lock(mutex_);
  capacity_ = capacity;
  evict_into(dropped);
}

int64_t Lru::size() {
  const std::lock_guard lock(mutex_);
  return std::ssize(entries_);
}

int64_t Lru::evictions() {
  const std::lock_guard lock(mutex_);
  return evictions_;
}

Lru::Item Lru::touch(const Signature& key, uint64_t hash) {
  for (auto [at, end] = by_hash_.equal_range(hash); at != end; ++at) {
    if (at->second->key == key) {
      entries_.splice(entries_.begin(), entries_, at->second);
      return at->second->item;
    }
  }
  return nullptr;
}

void Lru::evict_into(Entries& dropped) {
  for (; std::ssize(entries_) > capacity_; ++evictions_) {
    const auto oldest = std::prev(entries_.end());
    const auto [first, last] = by_hash_.equal_range(oldest->hash);
    by_hash_.erase(std::find_if(first, last, [&](const auto& pair) { return pair.second == oldest; }));
    dropped.splice(dropped.end(), entries_, oldest);
  }
}

}  // namespace astern::cache
