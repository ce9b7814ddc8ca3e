// The path of one compiled pass: walk, look up, compile on a miss, execute. In a deferred call the segments go on the
// tape, and it is the tape that is compiled, and counted as a hit or a miss.
#pragma once

#include <memory>

#include "astern/tracing/compiled_autograd.h"
#include "engine/pass.h"
#include "tracing/backward_program.h"
#include "tracing/miss_policy.h"

namespace astern::tracing {

class DeferredCall;

class CompiledRunner final : public engine::PassRunner {
 public:
  /// `options` must have been through `completed`. A guard's runner reports every fall-back. A function's serves passes
  /// that nobody has asked to compile, such as those with `create_graph`, so it is never strict.
  CompiledRunner(CompileOptions options, MissPolicy::Owner owner);

  void run(engine::Pass& pass) override;

 private:
  void run_now(engine::Pass& pass, Walk& walk);
  void run_deferred(engine::Pass& pass, Walk& walk, DeferredCall& call);
  /// Sets `program`, and returns why it was missing. Returns nothing if another thread has traced it meanwhile.
  std::optional<cache::Change> trace_unless_found(Walk& walk, const engine::Progress& start, bool is_refusable,
                                                  std::shared_ptr<const BackwardProgram>& program);

  CompileOptions options_;
  int64_t compiler_number_;
  MissPolicy::Owner owner_;
  MissPolicy policy_;
};

}  // namespace astern::tracing
