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

std::shared_ptr<const BackwardProgram> find_by_key(const Walk& walk) {
  return std::static_pointer_cast<const BackwardProgram>(cache::programs().find(walk.key()));
}

bool serves(const std::shared_ptr<const BackwardProgram>& program, const Walk& walk) {
  return program && !program->offsets.first_moved(walk.offsets());
}

std::shared_ptr<const BackwardProgram> find(Walk& walk, const engine::Progress& start) {
  std::shared_ptr<const BackwardProgram> program = find_by_key(walk);
  if (!serves(program, walk)) return nullptr;
  walk.lift_offsets(program->offsets.inputs(), start);
  return program;
}

// A pass that starts from one element of a tensor is most likely one of several, as for the rows of a Jacobian. So the
// offsets of its first nodes are inputs from the start.
cache::Offsets first_guess(const Walk& walk) {
  const ArrayRef<engine::Task> tasks = walk.plan().tasks();
  const auto selects = [](const engine::Task& task) {
    return task.runs && task.node->offset() && task.node->num_outputs() == 1;
  };
  return cache::Offsets(walk.offsets(), std::ranges::find_if_not(tasks, selects) - tasks.begin());
}

cache::Change describe_first_move(const cache::Offsets& assumed, const Walk& walk) {
  const size_t moved = assumed.first_moved(walk.offsets()).value();
  const std::string node = walk.plan().describe({.task = walk.task_of_offset(moved), .entry = nullptr});
  return describe_move(node + ": index", assumed.constant(moved), walk.offsets()[moved]);
}

bool needs_rematerialisation(const Lifted& lifted) {
  if (!lifted.tensor.defined()) return false;
  const dispatch::PendingWriter* writer = lifted.tensor.impl()->array.storage()->pending().writer;
  return dynamic_cast<const dispatch::Rematerialisation*>(writer) != nullptr;
}

}  // namespace

CompiledRunner::CompiledRunner(CompileOptions options, MissPolicy::Owner owner)
    : options_(std::move(options)),
      compiler_number_(number_of(options_.compiler)),
      owner_(owner),
      policy_(options_, owner) {
  if (owner == MissPolicy::Owner::kFunction) options_.strict = false;
}

void CompiledRunner::run(engine::Pass& pass) {
  DeferredCall* call = DeferredCall::active();
  if (const char* reason = why_not_compilable(pass)) {
    if (call == nullptr && owner_ == MissPolicy::Owner::kScope) report_fallback(options_, reason);
    return engine::eager_runner()->run(pass);
  }
  if (call == nullptr && policy_.should_skip()) {
    report_declined(options_);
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
  std::shared_ptr<const BackwardProgram> program = find(walk, pass.progress);
  std::optional<cache::Change> miss;
  if (!program) {
    const uint64_t hash = walk.key().hash();
    if (!policy_.is_worth_compiling(hash)) {
      policy_.end_call({.declined = 1});
      report_declined(options_);
      return run_eagerly();
    }
    const CompileCost cost(options_);
    miss = trace_unless_found(walk, pass.progress, /*is_refusable=*/policy_.is_warm(), program);
    if (program->has_kept_fakes()) program->compilation->finish_now(options_);
    if (miss) report_miss(options_, *miss, cost.text(finish_or_forget(*program->compilation, options_, hash, program)));
  }
  policy_.end_call({.has_compiled = miss.has_value(), .has_reused = !miss && program->compilation->note_hit()});
  if (!program->compilation->finish(options_)) {
    report_waiting(options_);
    return run_eagerly();
  }
  if (!miss) report_hit(options_, pass.plan, *program);

  report_program(program->compilation->program());
  execute(*program, miss.has_value(), pass, walk, options_);
  report_program(program->compilation->program());  // A hook may have run a pass of its own.
}

void CompiledRunner::run_deferred(engine::Pass& pass, Walk& walk, DeferredCall& call) {
  std::shared_ptr<const BackwardProgram> program = find(walk, pass.progress);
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
  const std::shared_ptr<const BackwardProgram> known = find_by_key(walk);
  if (serves(known, walk)) {
    program = known;
    walk.lift_offsets(program->offsets.inputs(), start);
    return std::nullopt;
  }

  const cache::Signature key = walk.key();
  cache::Change change = known ? describe_first_move(known->offsets, walk) : cache::programs().explain_miss(key);
  if (is_refusable) check_may_miss(options_, change);
  program = trace_pass(walk, start, known ? known->offsets.widened_for(walk.offsets()) : first_guess(walk));
  if (program->segments[0].planned->recording.failure || program->has_kept_fakes()) return change;  // It serves once.
  if (known) cache::programs().erase(key.hash(), known);
  cache::programs().insert(key, program);
  return change;
}

}  // namespace astern::tracing
