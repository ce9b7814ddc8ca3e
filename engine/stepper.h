#pragma once

#include <span>

#include "core/function_ref.h"
#include "engine/plan.h"

namespace astern::engine {

class GradientTotals;

/// How far a pass has got: all that is needed to go on from between two steps.
struct Progress {
  Cursor cursor;
  variable_list slots;               // See `Plan`. A gradient that nothing has produced is undefined.
  GradientTotals* totals = nullptr;  // Where the leaves' gradients go, if not to `.grad`.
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

/// Calls `visit` with each slot that the step may read or write.
void for_each_slot(const Plan& plan, const Step& step, FunctionRef<void(int32_t slot)> visit);

/// Adds a gradient to those that a slot has gathered so far. The sum is a new tensor, in the slot's strides if those
/// are dense and no graph is being recorded.
void add_to_slot(Tensor& slot, Tensor grad);

/// Sums and casts a gradient to what its edge expects. Returns false if its shape is not a broadcast of that.
bool fit_gradient(Tensor& grad, const GradSpec& spec);

}  // namespace astern::engine
