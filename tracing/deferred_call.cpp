#include "tracing/deferred_call.h"

#include <mutex>
#include <utility>

#include "cache/programs.h"
#include "core/check.h"
#include "engine/thread_state.h"
#include "tracing/report.h"
#include "tracing/settings.h"
#include "tracing/verify.h"

namespace astern::tracing {

using dispatch::Cut;
using dispatch::Tape;
using dispatch::TapeLog;

namespace {

// Such a log has nothing to fuse, and has its code already.
bool is_one_op(const TapeLog& log) {
  const std::shared_ptr<const dispatch::Subprogram>& first = log.entries[0].subprogram;
  return log.entries.size() == 1 && (!first || first->origin() == dispatch::Subprogram::Origin::kComposite);
}

}  // namespace

CompiledTape::CompiledTape(const TapeLog& log, cache::Offsets assumed)
    : offsets(std::move(assumed)),
      program(log),
      compilation(std::make_shared<Compilation>(std::vector<compiler::Segment>{{program.dataflow(), std::nullopt}})) {}

DeferredCall* DeferredCall::active() {
  const Tape* tape = Tape::active();
  return tape != nullptr ? static_cast<DeferredCall*>(&tape->runner()) : nullptr;
}

// Only a checkpoint gives the thread a source of random numbers.
bool DeferredCall::can_begin() {
  return Tape::active() == nullptr && dispatch::Recorder::active() == nullptr &&
         engine::thread_state().random == nullptr;
}

DeferredCall::DeferredCall(const CompileOptions& options, int64_t compiler_number, MissPolicy& policy,
                           Observer observer)
    : options_(options), compiler_number_(compiler_number), policy_(policy), observer_(std::move(observer)) {}

DeferredCall::~DeferredCall() {
  is_abandoned_ = true;
  try {
    scope_.tape().flush(dispatch::kEndOfCall);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the tensors that are left without values throw.
  }
}

void DeferredCall::finish() {
  scope_.tape().flush(dispatch::kEndOfCall);
  if (error_) std::rethrow_exception(error_);
}

void DeferredCall::explain_next_miss(cache::Change change) {
  const std::lock_guard lock(explanation_lock_);
  if (!explanation_) explanation_ = std::move(change);
}

std::optional<cache::Change> DeferredCall::take_explanation() {
  const std::lock_guard lock(explanation_lock_);
  return std::exchange(explanation_, std::nullopt);
}

bool DeferredCall::is_worth_compiling(uint64_t hash) {
  if (!policy_.is_worth_compiling(hash)) has_declined_ = true;
  return !has_declined_;
}

void DeferredCall::note_read(const Cut& cut) {
  if (options_.strict) fail("a compiled function is strict, and so must be one program, but is cut by {}", cut.cause);
}

void DeferredCall::run(TapeLog& log, const Cut& cut) {
  if (is_abandoned_ || log.entries.empty()) return run_op_by_op(log);
  if (cut.cause != nullptr && is_one_op(log)) {
    if (observer_) observer_(log, cut, nullptr);
    return run_op_by_op(log);
  }
  std::shared_ptr<const CompiledTape> compiled;
  std::vector<compiler::InputMemory> inputs;
  bool is_ready = false;
  try {
    compiled = find_or_compile(log, cut);
    if (observer_) observer_(log, cut, compiled);
    if (compiled && !compiled->compilation->finish(options_)) {
      report_waiting(options_);
    } else if (compiled) {
      inputs = dispatch::TapeProgram::bind(log);
      if (options_.verify) verify_results(compiled->executable(), compiled->program.dataflow()->unpack(), inputs);
      is_ready = true;
    }
  } catch (...) {
    if (!error_) error_ = std::current_exception();
  }
  if (!is_ready) return run_op_by_op(log);

  report_program(compiled->compilation->program());
  dispatch::TapeProgram::hand_over(log, inputs);
  Storages outputs;
  try {
    compiled->executable().run(inputs, outputs);
  } catch (const OutOfMemory&) {
    // Single ops ask for smaller blocks than a program's arena.
    if (!dispatch::TapeProgram::take_back(log, inputs)) throw;
    return run_op_by_op(log);
  } catch (...) {
    if (!dispatch::TapeProgram::take_back(log, inputs)) throw;
    if (!error_) error_ = std::current_exception();
    return run_op_by_op(log);
  }
  compiled->program.deliver(log, outputs);
}

// Returns null if the tape is not worth compiling.
std::shared_ptr<const CompiledTape> DeferredCall::find_or_compile(TapeLog& log, const Cut& cut) {
  has_run_ = true;
  cache::Signature& key = log.signature;
  add_compiler(key, compiler_number_);
  std::optional<cache::Change> change = take_explanation();
  const auto known = std::static_pointer_cast<const CompiledTape>(cache::programs().find(key));
  const std::optional<size_t> moved = known ? known->offsets.first_moved(log.offsets) : std::nullopt;
  if (known && !moved) return take_hit(log, cut, known);

  if (!is_worth_compiling(key.hash())) {
    outcome_.declined += std::ssize(log.offsets);
    report_declined(options_);
    return nullptr;
  }
  cache::Change difference =
      known ? describe_move("a slice's offset", known->offsets.constant(*moved), log.offsets[*moved])
            : cache::programs().explain_miss(key);
  if (!change || difference.remedy == cache::kRaiseCapacity) change = std::move(difference);
  outcome_.has_compiled = true;
  if (policy_.is_warm()) check_may_miss(options_, *change);
  const CompileCost cost(options_);
  cache::Offsets offsets = known ? known->offsets.widened_for(log.offsets) : cache::Offsets(log.offsets);
  log.take_as_numbers(offsets.inputs());
  auto compiled = std::make_shared<const CompiledTape>(log, std::move(offsets));
  if (known) cache::programs().erase(key.hash(), known);
  // Another thread may have come first.
  const auto first = std::static_pointer_cast<const CompiledTape>(cache::programs().insert(key, compiled));
  if (first != compiled && !first->offsets.first_moved(log.offsets)) return take_hit(log, cut, first);
  const bool is_ready = finish_or_forget(*compiled->compilation, options_, key.hash(), compiled);
  report_miss(options_, *change, cost.text(is_ready) + describe_cut(cut.cause), /*is_due=*/policy_.is_first_call());
  return compiled;
}

std::shared_ptr<const CompiledTape> DeferredCall::take_hit(TapeLog& log, const Cut& cut,
                                                           std::shared_ptr<const CompiledTape> compiled) {
  log.take_as_numbers(compiled->offsets.inputs());
  outcome_.found += std::ssize(log.offsets);
  outcome_.has_reused |= compiled->compilation->note_hit();
  if (compiled->compilation->finish(options_)) report_hit(options_, *compiled->compilation->program(), cut.cause);
  return compiled;
}

}  // namespace astern::tracing
