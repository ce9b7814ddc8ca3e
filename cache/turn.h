#pragma once

#include <cstdint>
#include <optional>

namespace astern::cache {

/// Lets threads that miss on one key do so one after another, so that all but the first find what that one has made.
/// The user's code runs during a turn, and may wait for a thread that wants it. So no wait lasts more than two seconds,
/// and a thread that has a turn waits for no other.
class Turn {
 public:
  /// Waits until no other thread has the turn for this hash.
  [[nodiscard]] explicit Turn(uint64_t hash);
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn();

 private:
  std::optional<uint64_t> hash_;  // Nothing if it has gone ahead without.
};

}  // namespace astern::cache
