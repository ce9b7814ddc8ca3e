#include "cache/lru.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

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
  evict_into(dropped, capacity_);
  return item;
}

bool Lru::touch(uint64_t hash, const Item& item) {
  const std::lock_guard lock(mutex_);
  const auto place = locate(hash, item);
  if (place != by_hash_.end()) entries_.splice(entries_.begin(), entries_, place->second);
  return place != by_hash_.end();
}

void Lru::erase(uint64_t hash, const Item& item) {
  Entries dropped;
  const std::lock_guard lock(mutex_);
  if (const auto place = locate(hash, item); place != by_hash_.end()) remove_into(dropped, place);
}

Change Lru::explain_miss(const Signature& key) {
  const uint64_t hash = key.hash();
  const std::lock_guard lock(mutex_);
  if (std::ranges::count(evicted_, hash) != 0) {
    return {fmt::format("its program has left the cache, whose capacity is {}", capacity_), kRaiseCapacity};
  }
  const Signature* nearest = nullptr;
  int64_t least = Signature::kUnrelated;
  constexpr int kMostCompared = 256;  // The mutex is held, so every lookup waits for this search.
  for (const Entry& entry : entries_ | std::views::take(kMostCompared)) {
    const int64_t distance = key.distance(entry.key, least);
    if (distance >= least) continue;
    least = distance;
    nearest = &entry.key;
  }
  if (nearest != nullptr) return key.change_from(*nearest);
  return {entries_.empty() ? "the cache is empty" : "the cache has no program of this kind"};
}

void Lru::clear() {
  Entries dropped;
  const std::lock_guard lock(mutex_);
  dropped.swap(entries_);
  by_hash_.clear();
  evicted_.clear();
  evictions_ = 0;
}

void Lru::set_capacity(int64_t capacity) {
  Entries dropped;
  const std::lock_guard lock(mutex_);
  capacity_ = capacity;
  evict_into(dropped, capacity_);
}

bool Lru::evict_one() {
  Entries dropped;
  const std::lock_guard lock(mutex_);
  if (!entries_.empty()) evict_into(dropped, std::ssize(entries_) - 1);
  return !dropped.empty();
}

int64_t Lru::capacity() {
  const std::lock_guard lock(mutex_);
  return capacity_;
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

Lru::Index::iterator Lru::locate(uint64_t hash, const Item& item) {
  const auto [first, last] = by_hash_.equal_range(hash);
  const auto place = std::find_if(first, last, [&](const auto& pair) { return pair.second->item == item; });
  return place != last ? place : by_hash_.end();
}

void Lru::remove_into(Entries& dropped, Index::iterator place) {
  dropped.splice(dropped.end(), entries_, place->second);
  by_hash_.erase(place);
}

void Lru::evict_into(Entries& dropped, int64_t most_left) {
  constexpr size_t kMostRemembered = 4096;
  for (; std::ssize(entries_) > most_left; ++evictions_) {
    const Entry& oldest = entries_.back();
    if (evicted_.size() == kMostRemembered) evicted_.pop_front();
    evicted_.push_back(oldest.hash);
    remove_into(dropped, locate(oldest.hash, oldest.item));
  }
}

}  // namespace astern::cache
