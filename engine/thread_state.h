#pragma once

#include <memory>

#include "astern/engine/autocast.h"
#include "core/per_thread.h"

namespace astern::engine {

class Packer;
class PassRunner;
class RandomSource;

/// Everything about the calling thread that changes what ops and backward do. It is one struct so that deep re-entry
/// can carry it to a fresh stack.
struct ThreadState {
  bool grad_enabled = true;
  bool inference = false;
  detail::AutocastModes autocast = {};
  std::shared_ptr<PassRunner> runner;  // From the innermost guard; null leaves it to the environment.
  Packer* packer = nullptr;            // Null keeps saved tensors as they are.
  RandomSource* random = nullptr;      // Null draws from the generators.
  bool is_recomputing = false;         // A checkpoint is running its function again, whose side effects must not recur.
  int nested_passes = 0;               // Backward passes that are under way.
  /// Identifies the calling thread. A pass that moves to a fresh stack keeps the value of the thread that waits for it.
  const void* caller = this;
};

inline ThreadState& thread_state() { return per_thread<ThreadState>(); }

/// Whether ops record nodes for operands that require gradients.
inline bool is_recording_graph() {
  const ThreadState& state = thread_state();
  return state.grad_enabled && !state.inference;
}

}  // namespace astern::engine
