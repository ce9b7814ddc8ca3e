#include "tracing/execution.h"

#include <algorithm>
#include <utility>

#include "core/check.h"
#include "dispatch/side_effects.h"
#include "dispatch/tape.h"
#include "engine/accumulate_grad.h"
#include "engine/tensor_impl.h"
#include "hooks/lifting.h"
#include "kernels/fault.h"
#include "tracing/grad_locks.h"
#include "tracing/report.h"
#include "tracing/settings.h"
#include "tracing/verify.h"

namespace astern::tracing {
namespace {

using engine::Step;

Tensor take(variable_list& results, const Effect& effect) {
  if (effect.result < 0) return {};
  return effect.is_last_use ? std::move(results[effect.result]) : results[effect.result];
}

class Execution {
 public:
  Execution(const BackwardProgram& program, bool is_fresh, engine::Pass& pass, Walk& walk,
            const CompileOptions& options)
      : program_(program),
        is_fresh_(is_fresh),
        pass_(pass),
        walk_(walk),
        options_(options),
        eager_(pass.plan, pass.progress, pass.keeps_graph) {}

  void run() {
    size_t index = 0;
    try {
      while (index < program_.segments.size() && run_segment(index)) ++index;
    } catch (...) {
      abandon_plan(index, program_.segments.size());
      throw;
    }
    // The promises are marked as broken only now, since later segments had to find the steps as they were planned.
    for (const Step& keeper : steps_that_kept_) hooks::break_promise(pass_.plan, keeper, kKeepsFake);
    if (index == program_.segments.size()) return;
    abandon_plan(index, program_.segments.size());
    walk_.lifted().clear();
    if (tape_ != nullptr) return eager_.finish();  // Its ops are deferred too, so that is no fall-back.
    if (has_broken_promise_) {
      report_allowed_fallback(options_, "running eagerly, since traced code has broken its promise");
    } else {
      fallback_reason_.empty() ? report_waiting(options_) : report_fallback(options_, fallback_reason_);
    }
    eager_.finish();
  }

 private:
  // The segments from `first` to `end` will not run as planned. Fakes that were kept while they were traced can still
  // be made real if they are constants.
  void abandon_plan(size_t first, size_t end) const {
    for (const PassSegment& segment : ArrayRef<PassSegment>(program_.segments).slice(first, end - first)) {
      if (!segment.planned || !segment.planned->recording.kept) continue;
      engine::KeptFakes& fakes = segment.planned->recording.kept->fakes;
      fakes.set_inputs({});
      fakes.make_real();
    }
  }

  void make_kept_real(const Recording& recording) {
    variable_list inputs;
    for (const int32_t input : recording.boundary.inputs) inputs.push_back(walk_.lifted()[input].tensor);
    recording.kept->fakes.set_inputs(inputs);
    recording.kept->fakes.make_real();
    for (const size_t visit : recording.kept->visits) steps_that_kept_.push_back(walk_.visits()[visit].step);
  }

  // Returns false, having changed nothing, if the eager engine must take over.
  bool run_segment(size_t index) {
    const PassSegment& segment = program_.segments[index];
    engine::StepCursor after_call;
    Step call;
    if (index > 0 && Modes() != modes_) return give_up("a hook or function has switched a mode during the pass");
    for (bool is_walked = program_.is_whole;; is_walked = false) {
      if (!is_walked) walk_.take(pass_.progress, segment.num_steps);
      after_call = walk_.end();
      const bool has_next = pass_.plan.next(after_call, call);
      if (segment.next != (has_next ? std::optional(StepId{call.task, call.phase}) : std::nullopt)) {
        return give_up("a hook was added or removed during the pass");
      }
      if (walk_.has_outlines()) return give_up("a checkpoint was not recomputed during the pass as expected");
      const std::shared_ptr<const Variant> variant =
          checked(index, is_walked ? segment.planned : segment.find(walk_.key()));
      if (!variant || !is_ready(*variant)) return false;
      if (try_to_run(*variant)) break;
    }
    if (segment.ends_in_call) {
      pass_.progress.cursor = after_call;
      eager_.execute(call);
    }
    return true;
  }

  // A variant that goes on a tape needs no code of its own.
  bool is_ready(const Variant& variant) const { return tape_ != nullptr || variant.compilation->finish(options_); }

  bool give_up(std::string reason) {
    fallback_reason_ = std::move(reason);
    return false;
  }

  // The variant for the walk, traced now if there is none or it is to be checked. Null if there can be none.
  std::shared_ptr<const Variant> checked(size_t index, std::shared_ptr<const Variant> found) {
    const PassSegment& segment = program_.segments[index];
    if (found && !is_due_for_check(*found) && (!options_.verify || is_fresh_)) return found;
    if (!found) abandon_plan(index, index + 1);
    if (!found && !segment.has_room()) {
      give_up("a hook or function keeps changing the layouts that it leaves");
      return nullptr;
    }

    const CompileCost cost(options_);
    auto [recording, refusals] = replay(walk_, pass_.progress);
    if (recording.kept) {
      std::shared_ptr<const Variant> once = make_variant(walk_.key(), std::move(recording));
      if (tape_ == nullptr) once->compilation->finish_now(options_);
      return once;
    }
    if (found && !options_.verify) return unless_changed(std::move(found), recording, std::move(refusals));
    if (!refusals.empty()) {
      report_refusals(walk_, refusals);
      has_broken_promise_ = std::ranges::any_of(refusals, &Refusal::breaks_promise);
      const std::string step = pass_.plan.describe(walk_.visits()[refusals[0].visit].step);
      if (found) fail("verify: {} could be traced before, and now cannot", step);
      give_up(step + " has become a call during the pass");
      return nullptr;
    }
    if (found && !recording.failure) {
      verify_trace(found->recording, recording);
      return found;
    }

    std::shared_ptr<const Variant> variant = make_variant(walk_.key(), std::move(recording));
    const bool has_code = is_ready(*variant);
    if (variant->recording.failure) return variant;
    variant->rounds.count_call();
    segment.add(variant);
    report_variant(
        options_, index,
        segment.planned ? walk_.key().change_from(segment.planned->signature).text : "it was not predictable",
        cost.text(has_code));
    return variant;
  }

  // Also counts one run of the variant. A frozen function runs so seldom that each of its passes is checked.
  bool is_due_for_check(const Variant& variant) const {
    if (variant.recording.fingerprints.empty()) return false;
    return variant.checks.claim(variant.rounds.count_call()) ||
           (!is_fresh_ && dispatch::SideEffectWatch::is_undisturbed());
  }

  // Returns `variant`, or null if tracing its steps again has given something else.
  std::shared_ptr<const Variant> unless_changed(std::shared_ptr<const Variant> variant, const Recording& again,
                                                std::vector<Refusal> refusals) {
    const std::optional<size_t> changed = first_difference(variant->recording.fingerprints, again.fingerprints);
    if (changed && (refusals.empty() || *changed < refusals[0].visit)) {
      refusals.push_back(
          {*changed, "has changed since it was last traced; a number that changes must be a 0-dim tensor"});
    }
    if (refusals.empty()) return variant;
    for (Refusal& refusal : refusals) refusal.breaks_promise = true;
    report_refusals(walk_, refusals);
    has_broken_promise_ = true;
    return nullptr;
  }

  // Returns false, having changed nothing, if another thread has replaced a `.grad` since the walk.
  bool try_to_run(const Variant& variant) {
    const Recording& recording = variant.recording;
    LiftedList& lifted = walk_.lifted();
    std::vector<engine::TensorImpl*> owners(walk_.leaves().size());
    std::ranges::transform(walk_.leaves(), owners.begin(), &Walk::Leaf::impl);
    GradLocks locks(std::move(owners));
    const auto is_stale = [&](const Walk::Leaf& leaf) {
      return leaf.impl->grad.impl() != lifted[leaf.lifted + 1].tensor.impl();
    };
    if (std::ranges::any_of(walk_.leaves(), is_stale)) return false;
    if (options_.verify && tape_ == nullptr) verify_results(variant, lifted);
    if (recording.kept) make_kept_real(recording);

    Storages outputs;
    if (!run_dataflow(variant, outputs)) {
      // Only the eager engine can stop at the step that faults, and so leave the `.grad`s as it would.
      locks.unlock();
      lifted.clear();
      for (const Walk::Visit& visit : walk_.visits()) eager_.execute(visit.step);
      pass_.progress.cursor = walk_.end();
      return true;
    }
    recording.boundary.bump_versions(lifted);
    variable_list results = recording.boundary.gather(lifted, outputs);
    outputs.clear();

    auto effect = recording.effects.begin();
    for (; effect != recording.effects.end() && effect->kind <= Effect::Kind::kSetGrad; ++effect) {
      (effect->kind == Effect::Kind::kFillSlot ? pass_.progress.slots[effect->target]
                                               : lifted[effect->target].tensor.impl()->grad) = take(results, *effect);
    }
    locks.unlock();
    lifted.clear();
    for (; effect != recording.effects.end(); ++effect) deliver(*effect, take(results, *effect));

    if (recording.failure) std::rethrow_exception(recording.failure);
    pass_.progress.cursor = walk_.end();
    return true;
  }

  // Returns false, having changed nothing, if the user's traced code faults.
  bool run_dataflow(const Variant& variant, Storages& outputs) {
    const Recording& recording = variant.recording;
    const bool runs_now = recording.subprogram && tape_ == nullptr;
    std::vector<compiler::InputMemory> inputs;
    if (runs_now) inputs = recording.boundary.bind(walk_.lifted(), *recording.subprogram);
    const bool releases_early = runs_now && !recording.may_fault;
    if (releases_early) release_consumed(recording);
    try {
      if (runs_now) {
        variant.executable()->run(inputs, outputs);
      } else if (recording.subprogram) {
        // The forward pass has checked every index that the library's own derivatives use.
        std::optional<dispatch::Tape::Stretch> in_range;
        if (!recording.may_fault) in_range.emplace(dispatch::Tape::Stretch::kInRange);
        tape_->append(recording.subprogram, recording.boundary.arguments(walk_.lifted()), outputs);
      }
    } catch (const kernels::BadOperand&) {
      if (recording.may_fault) return false;
      throw;
    }
    if (!releases_early) release_consumed(recording);
    return true;
  }

  // Makes the dataflow the last owner of what the steps consume.
  void release_consumed(const Recording& recording) {
    for (const Walk::Slot& slot : walk_.slots()) {
      if (slot.lifted >= 0) pass_.progress.slots[slot.number].reset();
    }
    recording.boundary.drop_consumed(walk_.lifted());
    for (const Walk::Visit& visit : walk_.visits().slice(0, recording.steps_done)) {
      const engine::Task& task = pass_.plan.tasks()[visit.step.task];
      if (visit.step.phase == engine::Phase::kPropagate && task.runs) task.node->finish(pass_.keeps_graph);
    }
  }

  void deliver(const Effect& effect, Tensor grad) {
    const Step& step = walk_.visits()[effect.target].step;
    if (effect.kind == Effect::Kind::kAccumulate) {
      engine::deliver_to_leaf(pass_.plan, pass_.plan.tasks()[step.task], std::move(grad));
    } else if (const std::shared_ptr<engine::TensorImpl> owner = step.entry->retainer.lock()) {
      engine::accumulate_retained_grad(*owner, std::move(grad));
    }
  }

  const BackwardProgram& program_;
  bool is_fresh_;
  engine::Pass& pass_;
  Walk& walk_;
  const CompileOptions& options_;
  engine::Stepper eager_;
  dispatch::Tape* tape_ = dispatch::Tape::active();
  std::vector<Step> steps_that_kept_;  // The steps that have kept fakes.
  Modes modes_;                        // The modes at the start of the pass.
  // Why the eager engine takes over. It is empty if the pass is waiting for code, or if a promise was broken.
  std::string fallback_reason_;
  bool has_broken_promise_ = false;  // Whether the eager engine takes over because of a broken promise.
};

}  // namespace

void execute(const BackwardProgram& program, bool is_fresh, engine::Pass& pass, Walk& walk,
             const CompileOptions& options) {
  Execution(program, is_fresh, pass, walk, options).run();
}

}  // namespace astern::tracing
