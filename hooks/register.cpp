#include "hooks/register.h"

#include <algorithm>

#include "astern/hooks/hooks.h"
#include "core/check.h"
#include "dispatch/recorder.h"
#include "engine/call_watch.h"
#include "engine/complex.h"
#include "engine/history.h"

namespace astern {
namespace {

using engine::Phase;

Phase phase_of(HookKind kind) {
  switch (kind) {
    case HookKind::kTensor: return Phase::kTensorHook;
    case HookKind::kPre: return Phase::kPreHook;
    case HookKind::kPost: return Phase::kPostHook;
    case HookKind::kPostAccumulate: break;
  }
  return Phase::kPostAccumulateHook;
}

struct Owner {
  engine::LazyHookTable& table;
  uint32_t output = 0;
};

template <class TensorOrNode>
void note_change_of_hooks(const TensorOrNode& owner) {
  const engine::CallWatch* watch = engine::CallWatch::active();
  if (watch != nullptr && !watch->has_made(owner))
    engine::CallWatch::note("registers a hook on something that it has not made");
}

// A tensor that has a history keeps its hooks in that node, so they go on seeing the gradient of the value that the
// tensor had when they were registered.
Owner owner_of(const Tensor& tensor) {
  engine::TensorImpl& impl = engine::impl_of(tensor);
  const std::shared_ptr<engine::NodeImpl>& node = engine::history_of(tensor);
  node ? note_change_of_hooks(*node) : note_change_of_hooks(impl);
  return node ? Owner{node->hooks(), impl.output_nr} : Owner{impl.hooks};
}

Owner owner_of(autograd::Node& node) {
  auto& impl = static_cast<engine::NodeImpl&>(node);
  note_change_of_hooks(impl);
  return {impl.hooks()};
}

HookHandle attach(Owner owner, HookKind kind, std::shared_ptr<Hook> hook, std::string name,
                  std::optional<engine::BucketMembership> membership = {}) {
  dispatch::refuse_if_recording("registers a hook");
  if (!hook) fail("register_hook: the hook is null or empty");
  const bool is_ordinary = dynamic_cast<const detail::OrdinaryHook*>(hook.get()) != nullptr;
  const std::shared_ptr<engine::HookTable> table = owner.table.get();
  const engine::HookTable::Entry entry = table->add({.phase = phase_of(kind),
                                                     .output = owner.output,
                                                     .hook = std::move(hook),
                                                     .is_ordinary = is_ordinary,
                                                     .name = std::move(name),
                                                     .membership = membership});
  return {table, kind, owner.output, entry->position};
}

void check_requires_grad(std::string_view op, const Tensor& tensor) {
  const IntArrayRef sizes = engine::array_of(tensor, op).sizes();
  if (!tensor.requires_grad()) fail("{}: the tensor (shape {}) does not require grad, so no hook would run", op, sizes);
}

// Sits on a complex tensor's parts, and shows complex tensors to the user's hook.
class ComplexHook final : public detail::OrdinaryHook {
 public:
  static std::shared_ptr<Hook> around(std::shared_ptr<Hook> hook) {
    return hook ? std::make_shared<ComplexHook>(std::move(hook)) : nullptr;
  }
  explicit ComplexHook(std::shared_ptr<Hook> hook) : hook_(std::move(hook)) {}

  void call(HookArgs& args) override {
    const auto wrapped = [](const Tensor& parts) { return parts.defined() ? engine::as_complex(parts) : parts; };
    HookArgs shown = args;
    shown.parameter = wrapped(args.parameter);
    std::ranges::transform(args.grads, shown.grads.begin(), wrapped);
    hook_->call(shown);
    for (size_t i = 0; i < args.grads.size(); ++i) {
      const Tensor& grad = shown.grads.at(i);
      if (grad.defined() && !grad.is_complex()) fail("a complex tensor's hook returned {}", grad.dtype());
      args.grads[i] = engine::parts_of(grad);
    }
  }

 private:
  std::shared_ptr<Hook> hook_;
};

}  // namespace

HookHandle hooks::attach_to_bucket(const Tensor& leaf, std::shared_ptr<Hook> hook, std::string name,
                                   engine::BucketMembership membership) {
  return attach(owner_of(leaf), HookKind::kPostAccumulate, std::move(hook), std::move(name), membership);
}

HookHandle Tensor::register_hook(HookFor<HookKind::kTensor> hook, std::string name) const {
  if (is_complex())
    return engine::parts_of(*this).register_hook(ComplexHook::around(std::move(hook).take()), std::move(name));
  dispatch::refuse_if_recording("registers a hook");
  check_requires_grad("register_hook", *this);
  return attach(owner_of(*this), HookKind::kTensor, std::move(hook).take(), std::move(name));
}

HookHandle Tensor::register_post_accumulate_grad_hook(HookFor<HookKind::kPostAccumulate> hook, std::string name) const {
  if (is_complex()) {
    return engine::parts_of(*this).register_post_accumulate_grad_hook(ComplexHook::around(std::move(hook).take()),
                                                                      std::move(name));
  }
  check_requires_grad("register_post_accumulate_grad_hook", *this);
  if (!is_leaf()) {
    fail("register_post_accumulate_grad_hook: only a leaf accumulates gradients, and this tensor came from {}",
         grad_fn()->name());
  }
  return attach(owner_of(*this), HookKind::kPostAccumulate, std::move(hook).take(), std::move(name));
}

HookHandle autograd::Node::register_prehook(HookFor<HookKind::kPre> hook, std::string name) {
  return attach(owner_of(*this), HookKind::kPre, std::move(hook).take(), std::move(name));
}

HookHandle autograd::Node::register_hook(HookFor<HookKind::kPost> hook, std::string name) {
  return attach(owner_of(*this), HookKind::kPost, std::move(hook).take(), std::move(name));
}

void HookHandle::remove() const {
  dispatch::forbid_repeating("removes a hook");
  if (const std::shared_ptr<engine::HookTable> table = table_.lock())
    table->remove(phase_of(kind_), output_, position_);
  if (!parts_) return;
  for (const HookHandle& part : *parts_) part.remove();
}

void Tensor::remove_hook(const HookHandle& handle) const { handle.remove(); }

void Tensor::remove_hook(unsigned position) const {
  dispatch::forbid_repeating("removes a hook");
  const Owner owner = owner_of(engine::parts_of(*this));
  if (!owner.table.get()->remove(Phase::kTensorHook, owner.output, position)) {
    fail("remove_hook: Invalid index {}: the tensor was never given that many hooks", position);
  }
}

}  // namespace astern
