#pragma once

#include <cstdint>
#include <optional>

namespace astern::cache {

/// A lock on one key of the cache, so that when several threads miss on that key at once, the first makes the entry and
/// the others then find it. The user's code runs while the lock is held, and may wait for a thread that wants it. To
/// rule out deadlock, a thread goes on without the lock after waiting for two seconds, and a thread that holds one such
/// lock takes no other.
class KeyLock {
 public:
  /// Waits until no other thread holds the lock for this hash.
  [[nodiscard]] explicit KeyLock(uint64_t hash);
  KeyLock(const KeyLock&) = delete;
  KeyLock& operator=(const KeyLock&) = delete;
  ~KeyLock();

 private:
  std::optional<uint64_t> hash_;  // Empty if the thread has gone on without the lock.
};

}  // namespace astern::cache
