#include "engine/stepper.h"

#include <utility>

#include "astern/engine/modes.h"
#include "core/check.h"
#include "dispatch/prim.h"
#include "dispatch/side_effects.h"
#include "engine/accumulate_grad.h"
#include "engine/anomaly.h"
#include "engine/gradient_totals.h"
#include "engine/tensor_impl.h"
#include "engine/thread_state.h"

namespace astern::engine {

void Stepper::execute(const Step& step) {
  const Task& task = plan_.tasks()[step.task];
  const std::span<Tensor> slots = progress_.slots;
  const std::span<Tensor> grads = slots.subspan(task.first_slot, task.node->specs().size());
  const std::span<Tensor> results = slots.subspan(plan_.first_result_slot(), task.node->num_outputs());

  switch (step.phase) {
    case Phase::kCaptureEarly:
    case Phase::kCaptureLate:
      for (const GradCapture& capture : plan_.captures(step)) slots[capture.to] = slots[capture.from];
      break;
    case Phase::kTensorHook:
      run_hook(step, {HookKind::kTensor, {}, {}, {}}, grads.subspan(step.entry->output, 1));
      break;
    case Phase::kRetainGrad:
      if (grads[step.entry->output].defined()) retain(step, grads[step.entry->output]);
      break;
    case Phase::kPreHook: run_hook(step, {HookKind::kPre, {}, {}, {}}, grads); break;
    case Phase::kApply: run_node(step, grads, results); break;
    case Phase::kPostAccumulateHook:
      run_hook(step, {HookKind::kPostAccumulate, {}, {}, parameter(step), step.bucket}, {});
      break;
    case Phase::kPostHook: run_hook(step, {HookKind::kPost, {}, {grads.begin(), grads.end()}, {}}, results); break;
    case Phase::kPropagate: propagate(step, grads, results); break;
  }
}

void Stepper::finish() {
  for (Step step; plan_.next(progress_.cursor, step);) execute(step);
}

void Stepper::run_hook(const Step& step, HookArgs args, std::span<Tensor> replaceable) {
  args.grads.assign(replaceable.begin(), replaceable.end());
  call_hook(step, args);
  if (args.grads.size() != replaceable.size()) {
    fail("the {} returned {} gradients in place of {}", plan_.describe(step), args.grads.size(), replaceable.size());
  }
  for (size_t i = 0; i < replaceable.size(); ++i) {
    const Tensor& before = replaceable[i];
    Tensor& after = args.grads[i];
    if (!after.defined() && step.phase == Phase::kTensorHook) continue;
    if (after.defined() && !before.defined()) {
      fail("the {} returned a tensor of shape {} in place of an undefined gradient", plan_.describe(step),
           after.sizes());
    }
    // A hook may also reshape its argument in place, so the result is checked against the forward tensor's spec.
    if (after.defined()) check_replacement(step, i, after);
    replaceable[i] = std::move(after);
  }
}

void Stepper::check_replacement(const Step& step, size_t index, const Tensor& grad) const {
  if (step.phase == Phase::kTensorHook) index = step.entry->output;
  const NodeImpl& owner = node(step);
  const GradSpec& spec = step.phase == Phase::kPostHook ? spec_of(owner.next_edges()[index]) : owner.specs()[index];
  spec.check_replacement(grad, [&] { return plan_.describe(step); });
}

void Stepper::run_node(const Step& step, std::span<Tensor> grads, std::span<Tensor> results) {
  const Task& task = plan_.tasks()[step.task];
  if (const Tensor* leaf = task.node->leaf()) {
    if (grads[0].defined() && takes_grad(*leaf, grads[0])) {
      accumulate(step, step.has_post_hooks ? grads[0] : std::move(grads[0]));
    }
    return;
  }

  Invocation call{{grads.data(), grads.size()}, results, plan_.targets(task)};
  if (works_in_place(plan_, step) && !is_recording_graph()) call.slots = progress_.slots;
  apply(step, call);
  for (size_t i = 0; i < results.size(); ++i) {
    const Edge& edge = task.node->next_edges()[i];
    if (!edge.is_valid()) results[i].reset();
    if (results[i].defined() && !fit_gradient(results[i], spec_of(edge))) {
      fail("{} returned an invalid gradient at index {}: expected shape {}, or a broadcast of it, but got {}",
           task.node->label(), i, spec_of(edge).sizes, results[i].sizes());
    }
  }
}

void Stepper::propagate(const Step& step, std::span<Tensor> grads, std::span<Tensor> results) {
  const Task& task = plan_.tasks()[step.task];
  for (Tensor& grad : grads) grad.reset();
  if (task.runs) finish_node(step);
  for (size_t i = 0; i < results.size(); ++i) {
    Tensor result = std::move(results[i]);
    const int32_t target = plan_.targets(task)[i];
    if (target >= 0 && result.defined()) add_to_slot(progress_.slots[target], std::move(result));
  }
}

void Stepper::call_hook(const Step& step, HookArgs& args) {
  dispatch::SideEffectWatch::note("calls a hook that is not part of its program");
  step.entry->hook->call(args);
}

void Stepper::apply(const Step& step, Invocation& call) {
  if (autograd::AnomalyMode::is_enabled()) {
    apply_watched(node(step), call);
  } else {
    node(step).apply(call);
  }
}

void Stepper::accumulate(const Step& step, Tensor grad) {
  deliver_to_leaf(plan_, plan_.tasks()[step.task], std::move(grad));
}

void Stepper::retain(const Step& step, const Tensor& grad) {
  if (const std::shared_ptr<TensorImpl> tensor = step.entry->retainer.lock()) accumulate_retained_grad(*tensor, grad);
}

void Stepper::finish_node(const Step& step) { node(step).finish(keeps_graph_); }

Tensor Stepper::parameter(const Step& step) { return *node(step).leaf(); }

void deliver_to_leaf(const Plan& plan, const Task& task, Tensor grad) {
  const Tensor& leaf = *task.node->leaf();
  GradientTotals* totals = plan.totals_for(task);
  totals != nullptr ? totals->add(leaf, std::move(grad)) : accumulate_grad(leaf, std::move(grad));
}

void add_to_slot(Tensor& slot, Tensor grad) {
  if (!slot.defined()) {
    slot = std::move(grad);
    return;
  }
  const Array& sum_so_far = array_of(slot);
  const Array& term = array_of(grad);
  if (is_recording_graph() || !sum_so_far.layout().is_dense() || term.sizes() != sum_so_far.sizes() ||
      term.dtype() != sum_so_far.dtype()) {
    slot = slot.add(grad);
    return;
  }
  Array sum =
      can_be_reused(slot) ? sum_so_far : prim::empty(term.dtype(), {term.sizes(), sum_so_far.strides()}, term.device());
  prim::map_into(sum, Op::kAdd, term.dtype(), {&sum_so_far, &term});
  slot = wrap(std::move(sum));
}

bool fit_gradient(Tensor& grad, const GradSpec& spec) {
  if (grad.sizes() != spec.sizes) {
    if (!broadcasts_to(spec.sizes, grad.sizes())) return false;
    grad = grad.sum_to_size(spec.sizes);
  }
  if (!spec.fits(grad)) grad = grad.to(spec.device, spec.dtype);
  return true;
}

}  // namespace astern::engine
