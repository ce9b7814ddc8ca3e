#pragma once

#include <memory>

namespace astern::engine {

class PassRunner;

/// Everything about the calling thread that changes what ops and backward do. It is one struct so that deep re-entry
/// can carry it to a fresh stack.
struct ThreadState {
  bool grad_enabled = true;
  bool inference = false;
  std::shared_ptr<PassRunner> runner;  // From the innermost guard; null leaves it to the environment.
  const void* caller = this;           // The same on a fresh stack as on the thread that waits for it.
};

ThreadState& thread_state();

/// Whether ops record nodes for operands that require gradients.
bool is_recording_graph();

}  // namespace astern::engine
