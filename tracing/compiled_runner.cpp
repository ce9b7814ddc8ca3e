#include "tracing/compiled_runner.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "astern/engine/modes.h"
#include "cache/key_lock.h"
#include "cache/programs.h"
#include "dispatch/rematerialisation.h"
#include "engine/tensor_impl.h"
#include "tracing/deferred_call.h"
#include "tracing/execution.h"
#include "tracing/report.h"
#include "tracing/segmentation.h"
#include "tracing/settings.h"

namespace astern::tracing {
namespace {

const char* why_not_compilable(const engine::Pass& pass) {
  if (pass.creates_graph) return "create_graph is on, and a program records no graph";
  if (autograd::AnomalyMode::is_enabled()) return "anomaly mode is on, and checks each node on its own";
  return nullptr;
}

std::shared_ptr<const BackwardProgram> find(const Walk& walk) {
  return std::static_pointer_cast<const BackwardProgram>(cache::programs().find(walk.key()));
}

bool needs_rematerialisation(const Lifted& lifted) {
  if (!lifted.tensor.defined()) return false;
  const dispatch::PendingWriter* writer = lifted.tensor.impl()->array.storage()->pending().writer;
  return dynamic_cast<const dispatch::Rematerialisation*>(writer) != nullptr;
}

}  // namespace

CompiledRunner::CompiledRunner(CompileOptions options, Owner owner)
    : options_(std::move(options)),
      compiler_number_(number_of(options_.compiler)),
      owner_(owner),
      policy_(/*is_warm=*/owner == Owner::kGuard && cache::programs().size() > 0,
              /*may_decline=*/owner == Owner::kFunction && allows_declining(options_)) {
  if (owner == Owner::kFunction) options_.strict = false;
}

void CompiledRunner::run(engine::Pass& pass) {
  DeferredCall* call = DeferredCall::active();
  if (const char* reason = why_not_compilable(pass)) {
    if (call == nullptr && owner_ == Owner::kGuard) report_fallback(options_, reason);
    return engine::eager_runner()->run(pass);
  }

  const cache::Signature modes = settings(compiler_number_);
  Walk walk(pass.plan, modes);
  walk.take(pass.progress, Walk::kToTheEnd);
  if (call != nullptr) return run_deferred(pass, walk, *call);
  if (!pass.plan.runner() || std::ranges::none_of(walk.lifted(), needs_rematerialisation) ||
      !DeferredCall::can_begin()) {
    return run_now(pass, walk);
  }
  // Only a tape can fuse the pass with the work that brings back its saved tensors.
  DeferredCall own(options_, compiler_number_, policy_);
  const dispatch::Tape::Stretch backward(dispatch::Tape::Stretch::kBackward);
  run_deferred(pass, walk, own);
  own.finish();
  own.count();
}

void CompiledRunner::run_now(engine::Pass& pass, Walk& walk) {
  const auto run_eagerly = [&] {
    walk.lifted().clear();
    engine::eager_runner()->run(pass);
  };
  std::shared_ptr<const BackwardProgram> program = find(walk);
  std::optional<cache::Change> miss;
  if (!program) {
    const cache::Signature key = walk.key();
    if (!policy_.is_worth_compiling(key.hash())) {
      policy_.end_call(/*has_missed=*/true);
      report_fallback(options_, "the graph keeps changing, so only those that come back are compiled");
      return run_eagerly();
    }
    const CompileCost cost;
    miss = trace_unless_found(walk, pass.progress, /*is_refusable=*/policy_.is_warm(), program);
    if (program->has_kept_fakes()) program->compilation->finish_now(options_);
    if (miss)
      report_miss(options_, *miss, cost.text(finish_or_forget(*program->compilation, options_, key.hash(), program)));
  }
  if (!program->compilation->finish(options_)) {
    report_waiting(options_);
    return run_eagerly();
  }
  policy_.end_call(miss.has_value());
  if (!miss) report_hit(options_, pass.plan, *program);

  report_program(program->compilation->program());
  execute(*program, miss.has_value(), pass, walk, options_);
  report_program(program->compilation->program());  // A hook may have run a pass of its own.
}

void CompiledRunner::run_deferred(engine::Pass& pass, Walk& walk, DeferredCall& call) {
  std::shared_ptr<const BackwardProgram> program = find(walk);
  std::optional<cache::Change> miss;
  if (!program && !call.is_worth_compiling(walk.key().hash())) {
    walk.lifted().clear();
    return engine::eager_runner()->run(pass);
  }
  if (!program) miss = trace_unless_found(walk, pass.progress, /*is_refusable=*/false, program);
  if (miss) call.explain_next_miss(*miss);
  execute(*program, miss.has_value(), pass, walk, options_);
}

std::optional<cache::Change> CompiledRunner::trace_unless_found(Walk& walk, const engine::Progress& start,
                                                                bool is_refusable,
                                                                std::shared_ptr<const BackwardProgram>& program) {
  const cache::KeyLock key_lock(walk.key().hash());
  walk.start_naming();
  walk.take(start, Walk::kToTheEnd);
  program = find(walk);
  if (program) return std::nullopt;

  const cache::Signature key = walk.key();
  cache::Change change = cache::programs().explain_miss(key);
  if (is_refusable) check_may_miss(options_, change);
  program = trace_pass(walk, start);
  const bool serves_once = program->segments[0].planned->recording.failure || program->has_kept_fakes();
  if (!serves_once) cache::programs().insert(key, program);
  return change;
}

}  // namespace astern::tracing
