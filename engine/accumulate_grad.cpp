#include "engine/accumulate_grad.h"

#include <mutex>
#include <utility>

#include "core/check.h"
#include "dispatch/prim.h"
#include "engine/stepper.h"
#include "engine/swap.h"
#include "engine/tensor_impl.h"
#include "engine/thread_state.h"

namespace astern {
namespace engine {
namespace {

class Poison final : public Hook {
  void call(HookArgs& /*args*/) override { fail_as_poisoned("AccumulateGrad"); }
};

class AccumulateGrad final : public NodeImpl {
 public:
  // The node has the highest sequence number, so that a gradient is delivered as soon as it is complete.
  explicit AccumulateGrad(const Tensor& leaf) : NodeImpl(UINT64_MAX), leaf_(leaf) { add_result(leaf); }

  // A pass hands the gradient over itself, so that it can be taken without a copy.
  void apply(const Invocation&) override { ASTERN_ASSERT(false); }
  bool collect(NodeKey&) const override { return true; }

  const char* label() const override { return "AccumulateGrad"; }
  std::string name() const override { return "torch::autograd::AccumulateGrad"; }
  const Tensor* leaf() const override { return &leaf_; }
  LazyHookTable& hooks() override { return is_poisoned_ ? NodeImpl::hooks() : leaf_.impl()->hooks; }
  bool is_poisoned() const override { return is_poisoned_; }

  // The leaf's hooks go on to its next accumulator, so this one gets a table of its own.
  void poison() {
    is_poisoned_ = true;
    hooks().get()->add(
        {.phase = Phase::kPreHook, .hook = std::make_shared<Poison>(), .is_ordinary = true, .name = "poison"});
  }

 private:
  Tensor leaf_;
  bool is_poisoned_ = false;
};

bool places_elements_alike(const Layout& a, const Layout& b) {
  for (size_t d = 0; d < a.sizes.size(); ++d) {
    if (a.sizes[d] > 1 && a.strides[d] != b.strides[d]) return false;
  }
  return true;
}

void check_matches(std::string_view what, const Tensor& tensor, const Tensor& grad) {
  if (const GradSpec spec = GradSpec::of(grad); !spec.fits(tensor)) {
    fail("AccumulateGrad: the gradient is {}, but {} is now {}", spec.text(), what, GradSpec::of(tensor).text());
  }
}

}  // namespace

std::shared_ptr<NodeImpl> accumulator_of(const Tensor& leaf) {
  TensorImpl& impl = impl_of(leaf);
  const std::lock_guard lock(impl.history_lock);
  std::shared_ptr<NodeImpl> node = impl.accumulator.lock();
  // After `set_data` the old node may describe a tensor that is gone.
  if (!node || !node->specs()[0].fits(leaf)) {
    node = make_node<AccumulateGrad>(leaf);
    impl.accumulator = node;
  }
  return node;
}

bool can_be_reused(const Tensor& grad) { return is_sole_owner(grad) && array_of(grad).layout().offset == 0; }

bool can_be_overwritten(const Tensor& grad) { return can_be_reused(grad) && array_of(grad).layout().is_dense(); }

void poison_accumulator(const Tensor& leaf) {
  TensorImpl& impl = impl_of(leaf);
  const std::lock_guard lock(impl.history_lock);
  if (const auto node = std::exchange(impl.accumulator, {}).lock()) static_cast<AccumulateGrad&>(*node).poison();
}

Tensor as_leaf_grad(const Layout& leaf, Tensor&& grad) {
  Layout layout = leaf.is_dense() ? Layout{leaf.sizes, leaf.strides} : Layout::contiguous(leaf.sizes);
  const Array& given = array_of(grad);
  if (!is_recording_graph() && can_be_reused(grad) && places_elements_alike(given.layout(), layout)) {
    return wrap(given.view(std::move(layout)));
  }
  Tensor copy = wrap(prim::empty(grad.dtype(), std::move(layout), grad.device()));
  copy.copy_(grad);
  if (!is_recording_graph()) *impl_of(copy).version = 0;
  return copy;
}

bool takes_grad(const Tensor& leaf, const Tensor& grad) {
  const TensorImpl& impl = impl_of(leaf);
  if (impl.grad_fn) fail("AccumulateGrad: the leaf has been given a history since the forward pass");
  if (impl.requires_grad) check_matches("its leaf", leaf, grad);
  return impl.requires_grad;
}

void accumulate_grad(const Tensor& leaf, Tensor grad) {
  TensorImpl& impl = impl_of(leaf);
  const std::lock_guard lock(impl.grad_lock);
  if (!impl.grad.defined()) {
    impl.grad = as_leaf_grad(impl.array.layout(), std::move(grad));
    return;
  }
  check_matches("the leaf's grad()", impl.grad, grad);
  if (is_recording_graph()) {
    impl.grad = impl.grad.add(grad);
  } else {
    impl.grad.add_(grad);
  }
}

void accumulate_retained_grad(TensorImpl& tensor, Tensor grad) {
  const std::lock_guard lock(tensor.grad_lock);
  if (tensor.grad.defined()) return add_to_slot(tensor.grad, std::move(grad));
  const Layout layout = Layout::contiguous(grad.sizes());
  tensor.grad = as_leaf_grad(layout, std::move(grad));
}

}  // namespace engine

std::shared_ptr<autograd::Node> autograd::grad_accumulator(const Tensor& leaf) {
  if (!leaf.is_leaf()) fail("grad_accumulator: the tensor is not a leaf; use its grad_fn()");
  if (!engine::impl_of(leaf).requires_grad) fail("grad_accumulator: the leaf does not require grad");
  return engine::accumulator_of(leaf);
}

}  // namespace astern
