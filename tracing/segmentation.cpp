#include "tracing/segmentation.h"

#include <set>

#include "core/slow_work.h"
#include "hooks/inlining.h"
#include "hooks/lifting.h"
#include "tracing/report.h"

namespace astern::tracing {
namespace {

using engine::Step;

class Segmenter {
 public:
  Segmenter(Walk& walk, engine::Progress start) : walk_(walk), predicted_(std::move(start)) {
    for (size_t i = 0; i < walk.visits().size(); ++i) {
      const Walk::Visit& visit = walk.visits()[i];
      if (visit.is_opaque || hooks::has_failed_to_trace(visit.step)) calls_.insert(i);
      if (visit.step.calls_hook()) ++result_->num_hooks;
    }
    result_->is_whole = calls_.empty();
  }

  std::shared_ptr<BackwardProgram> run() {
    while (add_segment()) SlowWork::check();
    result_->compilation = std::make_shared<Compilation>(std::move(graph_));
    for (size_t i = 0; i < variants_.size(); ++i) {
      if (!variants_[i]) continue;
      variants_[i]->compilation = result_->compilation;
      variants_[i]->segment = i;
      result_->segments[i].planned = std::move(variants_[i]);
    }
    return std::move(result_);
  }

 private:
  // Traces the steps up to the next call. It may find calls that nobody knew of, and then tries again.
  Recording trace_to_next_call() {
    while (true) {
      const auto call = calls_.lower_bound(position_);
      if (!result_->is_whole) walk_.take(predicted_, call != calls_.end() ? *call - position_ : Walk::kToTheEnd);
      auto [recording, refusals] = replay(walk_, predicted_);
      if (refusals.empty()) return std::move(recording);
      report_refusals(walk_, refusals);
      for (const Refusal& refusal : refusals) calls_.insert(position_ + refusal.visit);
      result_->is_whole = false;
    }
  }

  // Returns whether more segments follow.
  bool add_segment() {
    auto variant = std::make_shared<Variant>();
    const Recording& recording = variant->recording = trace_to_next_call();
    variant->signature = walk_.key();
    for (const Walk::Visit& visit : walk_.visits().slice(0, recording.steps_done))
      hooks::report_inlined(walk_.plan(), visit.step);
    // Only the first segment is traced on what the pass really has, so only there is it sure to throw.
    const bool is_sure_to_throw = recording.failure && result_->segments.empty();
    const bool is_unplanned = recording.failure && !is_sure_to_throw;
    fill_slots(recording);
    if (is_unplanned) end_with_failed_step(recording.steps_done);

    PassSegment& segment = result_->segments.emplace_back();
    segment.num_steps = walk_.visits().size();
    graph_.push_back({is_unplanned ? nullptr : recording.dataflow, std::nullopt});
    variants_.push_back(is_unplanned ? nullptr : std::move(variant));
    position_ += segment.num_steps;
    predicted_.cursor = walk_.end();

    engine::StepCursor cursor = walk_.end();
    Step next;
    if (!walk_.plan().next(cursor, next)) return false;
    segment.next = {next.task, next.phase};
    segment.ends_in_call = !is_sure_to_throw && calls_.contains(position_);
    if (segment.ends_in_call) add_call(next, cursor);
    return !is_sure_to_throw;
  }

  void add_call(const Step& step, const engine::StepCursor& after) {
    graph_.back().call = hooks::lift(walk_.plan(), step);
    predict(walk_.plan(), step, predicted_);
    predicted_.cursor = after;
    ++position_;
  }

  void fill_slots(const Recording& recording) {
    const variable_list results = recording.boundary.gather(walk_.lifted(), recording.boundary.placeholders());
    for (const Walk::Slot& slot : walk_.slots()) predicted_.slots[slot.number].reset();
    for (const Effect& effect : recording.effects) {
      if (effect.kind == Effect::Kind::kFillSlot) predicted_.slots[effect.target] = results[effect.result];
    }
  }

  // Ends the segment with the step that threw. The segment is traced when the pass gets there, and its real inputs are
  // known.
  void end_with_failed_step(size_t steps_done) {
    walk_.take(predicted_, steps_done + 1);
    predict(walk_.plan(), walk_.visits().back().step, predicted_);
  }

  Walk& walk_;
  engine::Progress predicted_;
  size_t position_ = 0;     // Steps are numbered from the start of the pass.
  std::set<size_t> calls_;  // The steps that are known to be calls.
  std::shared_ptr<BackwardProgram> result_ = std::make_shared<BackwardProgram>();
  std::vector<compiler::Segment> graph_;
  std::vector<std::shared_ptr<Variant>> variants_;
};

}  // namespace

std::shared_ptr<BackwardProgram> trace_pass(Walk& walk, const engine::Progress& start, cache::Offsets offsets) {
  walk.lift_offsets(offsets.inputs(), start);
  std::shared_ptr<BackwardProgram> program = Segmenter(walk, start).run();
  program->offsets = std::move(offsets);
  return program;
}

}  // namespace astern::tracing
