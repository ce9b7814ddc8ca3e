#pragma once

#include <cstdint>
#include <optional>

namespace astern::cache {

/// Lets threads that miss on one key do so one after another, so that all but the first find what that one has made.
/// A thread that has a turn never waits for another, so the user's code may run during it.
class Turn {
 public:
  /// Waits until no other thread has the turn for this hash.
  [[nodiscard]] explicit Turn(uint64_t hash);
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn();

 private:
  std::optional<uint64_t> hash_;  // Nothing if it is nested.
};

}  // namespace astern::cache
