// A backward pass as a list of steps over numbered slots. The eager engine, the signature walk and the replay on fake
// tensors all take their steps from here, so they cannot disagree about what runs, or in which order.
//
// A slot holds one gradient. A task is one node's part in the pass, and a step is one phase of a task, or one hook
// within a phase. A capture copies a gradient to the slot from which `autograd::grad` returns it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "engine/buckets.h"
#include "engine/node_impl.h"

namespace astern::engine {

class GradientTotals;

/// Which gradients a pass is for.
struct Goal {
  edge_list inputs;       // Empty means every leaf.
  bool captures = false;  // Whether the inputs' gradients are returned, rather than added to `.grad`.
  /// If set, the roots are accumulators. They run in the order given, without the hooks that come before accumulation.
  bool accumulates_only = false;
  /// If set, the leaves' gradients go here rather than to `.grad`, and the hooks that follow accumulation do not run.
  GradientTotals* totals = nullptr;
};

/// A node's part in a pass.
struct Task {
  NodeImpl* node;
  int32_t first_slot;  // Its gradients gather in this slot and the following ones.
  uint32_t first_target;
  uint32_t first_capture = 0, num_captures = 0;
  uint32_t num_early = 0;  // How many of the captures are made in `kCaptureEarly`. They come first.
  bool runs = true;        // False if the node's incoming gradients are wanted, but the node itself does not run.
};

struct GradCapture {
  int32_t from, to;  // Both are slot numbers.
};

struct Step {
  bool calls_hook() const { return entry && entry->hook; }

  uint32_t task = 0;
  Phase phase = Phase::kApply;
  bool has_post_hooks = false;         // For `kApply`: whether the node's gradients are still needed afterwards.
  HookTable::Entry entry;              // For the phases that have entries.
  const GradBucket* bucket = nullptr;  // For a bucket hook's entry: the bucket that it ends.
};

/// A place between two steps.
struct StepCursor {
  uint32_t task = 0;
  Phase phase = Phase::kCaptureEarly;
  HookCursor hook_cursor;
};

/// The tasks of one pass, and the slots that connect them. A plan keeps the graph alive, and does not change once its
/// pass has begun.
class Plan {
 public:
  Plan(edge_list roots, const Goal& goal);

  /// The tasks in the order in which they run. Among the nodes whose gradients are complete, the one that was made last
  /// runs first.
  ArrayRef<Task> tasks() const { return tasks_; }
  /// For each of the node's edges, the slot that its gradient is added to; negative if it is not wanted.
  ArrayRef<int32_t> targets(const Task& task) const {
    return {targets_.data() + task.first_target, task.node->num_outputs()};
  }
  /// For each root, the slot that its gradient is added to; negative if it is not wanted.
  ArrayRef<int32_t> root_targets() const { return root_targets_; }
  /// For a step before `kApply`: the captures of its task that the step makes, or that are still to come.
  ArrayRef<GradCapture> captures(const Step& step) const {
    const Task& task = tasks_[step.task];
    const ArrayRef<GradCapture> all(captures_.data() + task.first_capture, task.num_captures);
    return step.phase == Phase::kCaptureEarly ? all.slice(0, task.num_early) : all.slice(task.num_early);
  }

  /// The slots are: one for each captured input; then each task's; then room for the results of the current node.
  int32_t first_result_slot() const { return first_result_slot_; }
  int32_t num_slots() const { return num_slots_; }

  /// Gives the step after `cursor`, and moves past it; false at the end. Hooks are looked up only now, because earlier
  /// hooks may have added or removed some.
  bool next(StepCursor& cursor, Step& step) const;

  /// The runner of the first node that has one, or null.
  const std::shared_ptr<PassRunner>& runner() const { return runner_; }

  /// The goal's totals, if the gradient of this task's leaf goes there; otherwise null.
  GradientTotals* totals_for(const Task& task) const;

  /// Takes the leaves' bucket hooks as they are now, in place of those that they had at first.
  void find_buckets() { buckets_ = find_bucket_ends(tasks_); }

  /// Such as `tensor hook "clip" of node 3 (AccumulateGrad, fc1.weight)`.
  std::string describe(const Step& step) const;

 private:
  struct PlacedCapture;

  void add_captures(std::vector<PlacedCapture> captures);
  HookTable::Entry entry_after(const Task& task, Phase phase, HookCursor& hook_cursor) const;
  bool next_entry(StepCursor& cursor, Step& step) const;

  edge_list roots_;
  Phase first_phase_;
  GradientTotals* totals_;
  std::vector<Task> tasks_;
  std::vector<int32_t> targets_;
  std::vector<int32_t> root_targets_;
  std::vector<GradCapture> captures_;
  std::shared_ptr<PassRunner> runner_;
  BucketEnds buckets_;
  int32_t first_result_slot_ = 0;
  int32_t num_slots_ = 0;
};

/// Such as `tensor hook`.
const char* name_of(Phase phase);

}  // namespace astern::engine
