#pragma once

#include <span>

#include "engine/plan.h"

namespace astern::engine {

/// How far a pass has got: all that is needed to go on from between two steps.
struct Progress {
  StepCursor cursor;
  variable_list slots;  // See `Plan`. A gradient that nothing has produced is undefined.
};

/// Carries out steps. This class holds what a step means; what touches the world outside the slots is virtual, so that
/// the tracer can stand in for it.
class Stepper {
 public:
  Stepper(const Plan& plan, Progress& progress, bool keeps_graph)
      : plan_(plan), progress_(progress), keeps_graph_(keeps_graph) {}
  virtual ~Stepper() = default;

  void execute(const Step& step);
  /// Executes the steps from the cursor to the end.
  void finish();

 protected:
  virtual void call_hook(const Step& step, HookArgs& args);
  virtual void apply(const Step& step, Invocation& call);
  virtual void accumulate(const Step& step, Tensor grad);
  virtual void retain(const Step& step, const Tensor& grad);
  virtual void finish_node(const Step& step);
  /// What a post-accumulate-grad hook is given.
  virtual Tensor parameter(const Step& step);

  const Plan& plan() const { return plan_; }
  NodeImpl& node(const Step& step) const { return *plan_.tasks()[step.task].node; }

 private:
  void run_hook(const Step& step, HookArgs args, std::span<Tensor> replaceable);
  void check_replacement(const Step& step, size_t index, const Tensor& grad) const;
  void run_node(const Step& step, std::span<Tensor> grads, std::span<Tensor> results);
  void propagate(const Step& step, std::span<Tensor> grads, std::span<Tensor> results);

  const Plan& plan_;
  Progress& progress_;
  bool keeps_graph_;
};

/// Whether the step may change the gradients in its node's slots, and in its targets'. A post-hook must see the node's
/// own gradients, and so prevents that.
inline bool works_in_place(const Plan& plan, const Step& step) {
  return step.phase == Phase::kApply && !step.has_post_hooks && plan.tasks()[step.task].node->can_work_in_place();
}

/// Calls `visit` with each slot that the step may read or write.
template <class Visit>
void for_each_slot(const Plan& plan, const Step& step, const Visit& visit) {
  const Task& task = plan.tasks()[step.task];
  if (step.phase == Phase::kPostAccumulateHook) return;
  for (size_t i = 0; i < task.node->specs().size(); ++i) visit(task.first_slot + static_cast<int32_t>(i));
  if (step.phase < Phase::kApply) {
    for (const GradCapture& capture : plan.captures(step)) visit(capture.to);
    return;
  }
  const ArrayRef<int32_t> targets = plan.targets(task);
  const bool uses_targets = step.phase == Phase::kPropagate || works_in_place(plan, step);
  for (size_t i = 0; i < targets.size(); ++i) {
    visit(plan.first_result_slot() + static_cast<int32_t>(i));
    if (uses_targets && targets[i] >= 0) visit(targets[i]);
  }
}

/// Adds a gradient to the `.grad` of the task's leaf, or to the plan's total for it.
void deliver_to_leaf(const Plan& plan, const Task& task, Tensor grad);

/// Adds a gradient to those that a slot has gathered so far. The sum is a new tensor, in the slot's strides if those
/// are dense and no graph is being recorded.
void add_to_slot(Tensor& slot, Tensor grad);

/// Sums and casts a gradient to what its edge expects. Returns false if its shape is not a broadcast of that.
bool fit_gradient(Tensor& grad, const GradSpec& spec);

}  // namespace astern::engine
