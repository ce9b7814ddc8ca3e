// A traced hook or a traceable function promises to do the same each time, and to keep none of its fakes. This is how
// a replay finds out which one has not.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "engine/fake_tracker.h"
#include "engine/plan.h"

namespace astern::tracing {

/// A hash of the arithmetic that the user's code added at one step, and of the tensors that it left.
struct Fingerprint {
  size_t visit;
  uint64_t hash;

  bool operator==(const Fingerprint&) const = default;
};

/// The first visit at which two replays of the same steps differ. Later ones would differ for that reason alone.
std::optional<size_t> first_difference(ArrayRef<Fingerprint> was, ArrayRef<Fingerprint> now);

/// The fakes that a replay's steps have kept, and those steps.
struct KeptBySteps {
  engine::KeptFakes fakes;
  std::vector<size_t> visits;
};

/// Watches the user's code during one replay. It must outlive every fake that the replay itself holds.
class PromiseWatch {
 public:
  /// Call these before and after each step that runs the user's code. `tensors` are the replay's own handles to all
  /// that the code can reach.
  void begin_step(size_t visit, ArrayRef<const Tensor*> tensors);
  Fingerprint end_step(ArrayRef<const Tensor*> tensors);

  /// Call this after the replay has been destroyed. Returns null if no fake is still alive.
  std::shared_ptr<KeptBySteps> find_kept_fakes() const;

 private:
  /// A fake that a step was given or has made, and how many handles it had at the start, besides the replay's own.
  struct Count {
    std::weak_ptr<engine::TensorImpl> fake;
    int64_t other_handles;
  };
  struct Watched {
    size_t visit;
    int32_t first_node;
    size_t first_made;
    std::vector<Count> fakes = {};  // After the step, only the fakes that have gained a handle.
  };

  engine::FakeTracker fake_tracker_;
  std::vector<Watched> steps_;
};

}  // namespace astern::tracing
