#pragma once

#include <atomic>
#include <cstdint>
#include <string>

#include "astern/engine/tracked.h"
#include "core/lock.h"

namespace astern::engine {

/// What a `Tracked` holds.
struct TrackedCell {
  TrackedCell(const char* name, int64_t initial, Tracked::Describe words)
      : what(name), describe(words), value(initial) {}

  /// Such as "a module's training mode (encoder.norm) was on, now off".
  std::string describe_change(int64_t was, int64_t now) const;

  const char* what;
  Tracked::Describe describe;
  std::atomic<int64_t> value;
  std::string owner;  // Under `owner_lock`.
  mutable Lock owner_lock;
};

}  // namespace astern::engine
