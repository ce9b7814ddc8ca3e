// Adding hooks to tensors and nodes, and taking them off.
#include <atomic>
#include <unordered_map>

#include "astern/hooks/buckets.h"
#include "astern/hooks/hooks.h"
#include "compiler/recorder.h"
#include "core/check.h"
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

struct Place {
  engine::LazyHookTable& table;
  uint32_t output = 0;
};

// A tensor that has a history keeps its hooks in that node, so they go on seeing the gradient of the value that the
// tensor had when they were registered.
Place place_of(const Tensor& tensor) {
  engine::TensorImpl& impl = engine::impl_of(tensor);
  const std::shared_ptr<engine::NodeImpl>& node = engine::history_of(tensor);
  return node ? Place{node->hooks(), impl.output_nr} : Place{impl.hooks};
}

Place place_of(autograd::Node& node) { return {static_cast<engine::NodeImpl&>(node).hooks()}; }

HookHandle attach(Place place, HookKind kind, std::shared_ptr<Hook> hook, std::string name,
                  std::optional<engine::Membership> membership = {}) {
  engine::refuse_in_backward_trace("registers a hook");
  if (!hook) fail("register_hook: the hook is null or empty");
  const bool is_ordinary = dynamic_cast<const detail::OrdinaryHook*>(hook.get()) != nullptr;
  if (is_ordinary) compiler::refuse_if_recording("registers an ordinary hook; use traced(), or register it outside");
  const std::shared_ptr<engine::HookTable> table = place.table.get();
  const engine::HookTable::Entry entry = table->add({.phase = phase_of(kind),
                                                     .output = place.output,
                                                     .hook = std::move(hook),
                                                     .is_ordinary = is_ordinary,
                                                     .name = std::move(name),
                                                     .membership = membership});
  return {table, kind, place.output, entry->position};
}

void check_requires_grad(std::string_view op, const Tensor& tensor) {
  const IntArrayRef sizes = engine::array_of(tensor, op).sizes();
  if (!tensor.requires_grad()) fail("{}: the tensor (shape {}) does not require grad, so no hook would run", op, sizes);
}

class BucketHook final : public detail::OrdinaryHook {
 public:
  explicit BucketHook(std::function<void(const GradBucket&)> fn) : fn_(std::move(fn)) {}
  void call(HookArgs& args) override { fn_(*args.bucket); }

 private:
  std::function<void(const GradBucket&)> fn_;
};

void check_distinct_leaves(std::string_view op, TensorList tensors) {
  std::unordered_map<const engine::TensorImpl*, size_t> positions;
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (!tensors[i].defined()) fail("{}: tensor {} is undefined", op, i);
    if (!tensors[i].is_leaf()) fail("{}: tensor {} is no leaf: it came from {}", op, i, tensors[i].grad_fn()->name());
    const auto [first, is_new] = positions.try_emplace(tensors[i].impl().get(), i);
    if (!is_new) fail("{}: tensors {} and {} are the same; list each once", op, first->second, i);
  }
}

}  // namespace

HookHandle register_bucket_hook(TensorList leaves, int64_t bucket_bytes, std::function<void(const GradBucket&)> hook,
                                std::string name) {
  constexpr std::string_view op = "register_bucket_hook";
  if (!hook) fail("{}: the hook is empty", op);
  if (bucket_bytes <= 0) fail("{}: bucket_bytes must be positive, but is {}", op, bucket_bytes);
  check_distinct_leaves(op, leaves);

  static std::atomic<int64_t> count = 0;
  const int64_t number = ++count;
  const auto shared = std::make_shared<BucketHook>(std::move(hook));
  const std::string label = std::move(name);
  std::vector<HookHandle> parts;
  for (size_t i = 0; i < leaves.size(); ++i) {
    parts.push_back(attach(place_of(leaves[i]), HookKind::kPostAccumulate, shared, label, {{number, i, bucket_bytes}}));
  }
  return HookHandle(std::move(parts));
}

HookHandle Tensor::register_hook(HookFor<HookKind::kTensor> hook, std::string name) const {
  engine::refuse_in_backward_trace("registers a hook");
  check_requires_grad("register_hook", *this);
  return attach(place_of(*this), HookKind::kTensor, std::move(hook).take(), std::move(name));
}

HookHandle Tensor::register_post_accumulate_grad_hook(HookFor<HookKind::kPostAccumulate> hook, std::string name) const {
  check_requires_grad("register_post_accumulate_grad_hook", *this);
  if (!is_leaf()) {
    fail("register_post_accumulate_grad_hook: only a leaf accumulates gradients, and this tensor came from {}",
         grad_fn()->name());
  }
  return attach(place_of(*this), HookKind::kPostAccumulate, std::move(hook).take(), std::move(name));
}

HookHandle autograd::Node::register_prehook(HookFor<HookKind::kPre> hook, std::string name) {
  return attach(place_of(*this), HookKind::kPre, std::move(hook).take(), std::move(name));
}

HookHandle autograd::Node::register_hook(HookFor<HookKind::kPost> hook, std::string name) {
  return attach(place_of(*this), HookKind::kPost, std::move(hook).take(), std::move(name));
}

void HookHandle::remove() const {
  compiler::refuse_if_recording("removes a hook");
  if (const std::shared_ptr<engine::HookTable> table = table_.lock())
    table->remove(phase_of(kind_), output_, position_);
  if (!parts_) return;
  for (const HookHandle& part : *parts_) part.remove();
}

void Tensor::remove_hook(const HookHandle& handle) const { handle.remove(); }

void Tensor::remove_hook(unsigned position) const {
  compiler::refuse_if_recording("removes a hook");
  const Place place = place_of(*this);
  if (!place.table.get()->remove(Phase::kTensorHook, place.output, position)) {
    fail("remove_hook: Invalid index {}: the tensor was never given that many hooks", position);
  }
}

}  // namespace astern
