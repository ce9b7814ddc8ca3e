// How the engine hands a backward pass to whoever runs it.
#pragma once

#include <memory>

#include "engine/stepper.h"

namespace astern::engine {

/// One call of `backward` or `grad`. The roots' gradients are in their slots, and grad mode is `creates_graph`.
struct Pass {
  Plan plan;
  Progress progress;
  bool keeps_graph;
  bool creates_graph;
};

class PassRunner {
 public:
  virtual ~PassRunner() = default;

  /// Takes the pass to its end.
  virtual void run(Pass& pass) = 0;
};

const std::shared_ptr<PassRunner>& eager_runner();

/// The runner of threads that have no `CompiledAutograd` or `EagerAutograd` guard. tracing/ defines this.
const std::shared_ptr<PassRunner>& default_runner();

/// Runs the pass with this thread's runner, or else with that of the compiled function which made its nodes, or else
/// with the default one.
void run_pass(Pass& pass);

}  // namespace astern::engine
