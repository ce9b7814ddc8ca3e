#include "engine/gradient_totals.h"

#include "astern/engine/modes.h"
#include "core/dtypes.h"
#include "dispatch/side_effects.h"
#include "dispatch/tape.h"
#include "engine/accumulate_grad.h"
#include "engine/creation.h"
#include "engine/pass.h"
#include "engine/tensor_impl.h"

namespace astern::engine {

GradientTotals::Total& GradientTotals::total_of(const Tensor& leaf) {
  const auto [entry, is_new] = positions_.try_emplace(leaf.impl().get(), totals_.size());
  if (is_new) totals_.push_back({leaf, {}});
  return totals_[entry->second];
}

void GradientTotals::expect(const Plan& plan) {
  for (const Task& task : plan.tasks()) {
    if (plan.totals_for(task) != nullptr) total_of(*task.node->leaf());
  }
}

void GradientTotals::drop_unreachable() {
  const auto is_unreachable = [](const Total& total) {
    const TensorImpl& leaf = *total.leaf.impl();
    return total.leaf.use_count() == 1 && !leaf.grad.defined() && leaf.hooks.peek() == nullptr;
  };
  if (std::erase_if(totals_, is_unreachable) == 0) return;
  positions_.clear();
  for (size_t i = 0; i < totals_.size(); ++i) positions_.emplace(totals_[i].leaf.impl().get(), i);
}

void GradientTotals::add(const Tensor& leaf, Tensor grad) {
  auto& [owner, sum] = total_of(leaf);
  // A sum that exists from the start lets one program serve every pass. Adding to a negative zero changes no value.
  if (!sum.defined() && dispatch::Tape::active() != nullptr && !dispatch::SideEffectWatch::is_undisturbed()) {
    const dispatch::Tape::Pause no_tape;
    sum = constant_tensor(-0.0, wide(owner.dtype()), array_of(owner).layout().densified(), owner.device());
  }
  if (sum.defined()) {
    sum.add_(grad);
  } else {
    if (is_narrow(grad.dtype())) grad = grad.to(kFloat32);
    sum = as_leaf_grad(array_of(leaf).layout(), std::move(grad));
  }
}

void GradientTotals::deliver() {
  const NoGradGuard no_grad;
  edge_list roots;
  for (const Total& total : totals_) roots.emplace_back(accumulator_of(total.leaf), 0);
  Pass pass{Plan(std::move(roots), {.inputs = {}, .accumulates_only = true}), {}, false, false};
  pass.progress.slots.resize(pass.plan.num_slots());
  for (size_t i = 0; auto& [leaf, sum] : totals_) {
    if (sum.defined() && is_narrow(leaf.dtype())) sum = sum.to(leaf.dtype());
    pass.progress.slots[pass.plan.root_targets()[i++]] = std::move(sum);
  }
  const dispatch::Tape::Stretch backward(dispatch::Tape::Stretch::kBackward);
  eager_runner()->run(pass);
}

}  // namespace astern::engine
