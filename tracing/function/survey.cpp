#include "tracing/function/survey.h"

#include <algorithm>
#include <mutex>

#include "core/check.h"
#include "dispatch/perform.h"
#include "engine/names.h"
#include "engine/node_impl.h"
#include "engine/tensor_impl.h"
#include "tracing/tensor_fields.h"

namespace astern::tracing {
namespace {

using cache::Field;

constexpr Field kInput{"input", cache::describe_integer, cache::FieldRole::kHeading};
constexpr Field kHooksOf{"hooks of input", cache::describe_integer, cache::FieldRole::kHeading};
constexpr Field kEndOfHooks{"no more hooks"};
constexpr Field kMembership{"bucket hook", nullptr, cache::FieldRole::kOptional};
constexpr Field kCaptured{"captured tensor", describe_tensor};
constexpr Field kGrad{"grad()", describe_tensor};
constexpr Field kHookInput{"hook's tensor", describe_tensor};
constexpr Field kState{"optimiser's state", describe_tensor};
constexpr Field kAllInputs{"the inputs", nullptr, cache::FieldRole::kHeading};
constexpr Field kSameTensor{"use of one tensor as inputs", nullptr, cache::FieldRole::kOptional};

constexpr const char* kOtherInputs = "it is given other tensors";

}  // namespace

bool has_history(const engine::TensorImpl& impl) {
  return impl.grad_fn != nullptr || (!impl.requires_grad && impl.base.requires_grad());
}

void add_real_tensor(cache::Signature& signature, const Field& field, const Tensor& tensor) {
  int64_t notes = 0;
  if (const engine::TensorImpl* impl = tensor.impl().get()) {
    if (impl->array.is_fake()) dispatch::fail_on_escaped_fake();
    notes = (impl->requires_grad ? kRequiresGrad : 0) | (has_history(*impl) ? kHasHistory : 0) |
            (impl->array.storage()->is_borrowed() ? kBorrowed : 0);
  }
  add_tensor(signature, field, tensor, notes);
}

bool Premises::has_expired() const {
  return std::ranges::any_of(probes, [](const Probe& probe) {
    const auto* captured = std::get_if<probe::Captured>(&probe);
    const auto* setting = std::get_if<probe::Setting>(&probe);
    return (captured != nullptr && captured->tensor.expired()) || (setting != nullptr && setting->cell.expired());
  });
}

const engine::CallInputs& Supplies::take(const engine::CallInputSource& supplier) {
  supplier(list_.emplace_back());
  return list_.back();
}

void Supplies::undo() {
  for (; !list_.empty(); list_.pop_back()) {
    if (list_.back().undo) list_.back().undo();
  }
}

Survey::Survey(TensorList arguments, bool is_naming) : is_naming_(is_naming) {
  for (const Tensor& argument : arguments) place(argument);
}

std::optional<cache::Change> Survey::take(const Probe& probe) {
  ++num_probes_taken_;
  return std::visit([&](const auto& kind) { return look(kind); }, probe);
}

std::optional<cache::Change> Survey::check(const Premises& premises) {
  tensors_.reserve(tensors_.size() + premises.probes.size());
  positions_.reserve(tensors_.capacity());
  for (const Probe& probe : premises.probes) {
    Trouble trouble = take(probe);
    if (!trouble) continue;
    // What went before may have put the probe out of step, and is then the cause.
    return premises.signature.starts_with(signature_) ? trouble : signature_.change_from(premises.signature);
  }
  finish(premises.written);
  return signature_ == premises.signature ? Trouble() : signature_.change_from(premises.signature);
}

void Survey::finish(const std::vector<int32_t>& written) {
  signature_.add(kAllInputs);
  for (const int32_t position : written) {
    if (tensor_at(position) != nullptr) tensors_[position].is_writable = true;
  }
  find_aliases(tensors_, signature_);
}

Survey::Trouble Survey::look(const probe::Captured& probe) {
  const Tensor tensor(probe.tensor.lock());
  if (!tensor.defined()) return cache::Change{"a tensor that it captured is gone", "Pass that tensor as an argument"};
  add_input(kCaptured, tensor, tensor);
  return {};
}

Survey::Trouble Survey::look(const probe::Grad& probe) {
  engine::TensorImpl* owner = tensor_at(probe.owner);
  if (owner == nullptr) return cache::Change{kOtherInputs};
  const std::lock_guard lock(owner->grad_lock);
  add_input(kGrad, owner->grad, tensors_[probe.owner].tensor);
  return {};
}

Survey::Trouble Survey::look(const probe::Hooks& probe) {
  const engine::TensorImpl* owner = tensor_at(probe.owner);
  if (owner == nullptr) return cache::Change{kOtherInputs};
  std::vector<SeenHook>& seen = hooks_.emplace_back();
  add_heading(kHooksOf, probe.owner, tensors_[probe.owner].tensor);
  for (engine::HookTable::Entry& entry : (owner->grad_fn ? owner->grad_fn->hooks() : owner->hooks).entries()) {
    const bool is_opaque = !entry->hook || entry->is_opaque() || *entry->has_failed_to_trace;
    const auto first = static_cast<int32_t>(tensors_.size());
    astern::hooks::add_hook(signature_, *entry, is_opaque);
    if (is_naming_) signature_.name(entry->name);
    if (const auto& part = entry->membership)
      signature_.add(kMembership, {part->hook, static_cast<int64_t>(part->position)});
    if (!is_opaque) entry->hook->collect(*this);
    seen.push_back({std::move(entry), is_opaque, first, static_cast<int32_t>(tensors_.size()) - first});
  }
  signature_.add(kEndOfHooks);
  return {};
}

Survey::Trouble Survey::look(const probe::Setting& probe) {
  const std::shared_ptr<engine::TrackedCell> cell = probe.cell.lock();
  if (!cell) return cache::Change{"a module or an optimiser that it used is gone", "Make them once, and keep them"};
  const int64_t now = cell->value;
  return now == probe.value ? Trouble() : cache::Change{cell->describe_change(probe.value, now)};
}

Survey::Trouble Survey::look(const probe::Supplied& probe) {
  const engine::CallInputs& supply = supplies_.take(probe.supplier);
  if (probe.key && supply.key != *probe.key) {
    return cache::Change{"an optimiser has other parameters, or other terms in its update"};
  }
  for (const Tensor& tensor : supply.tensors) add_input(kState, tensor, tensor);
  return {};
}

engine::TensorImpl* Survey::tensor_at(int32_t position) const {
  return position < std::ssize(tensors_) ? tensors_[position].tensor.impl().get() : nullptr;
}

void Survey::add_heading(const Field& field, int64_t position, const Tensor& subject) {
  signature_.add(field, position);
  if (is_naming_) signature_.name(engine::name_of(subject));
}

void Survey::add_input(const Field& field, const Tensor& tensor, const Tensor& subject) {
  add_heading(kInput, std::ssize(tensors_), subject);
  add_real_tensor(signature_, field, tensor);
  place(tensor);
}

void Survey::place(const Tensor& tensor) {
  const int32_t position = lift(tensors_, tensor, /*is_writable=*/false);
  if (!tensor.defined()) return;
  const auto [first, is_new] = positions_.try_emplace(tensor.impl().get(), position);
  if (is_new) return;
  tensors_.back().tensor.reset();
  tensors_.back().identity = first->second;
  signature_.add(kSameTensor, {first->second, position});
}

void Survey::input(const Tensor& tensor) { add_input(kHookInput, tensor, tensor); }

}  // namespace astern::tracing
