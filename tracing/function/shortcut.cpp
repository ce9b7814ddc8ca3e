#include "tracing/function/shortcut.h"

#include <algorithm>

#include "core/check.h"
#include "core/words.h"
#include "hooks/key.h"
#include "tracing/tensor_fields.h"

namespace astern::tracing {
namespace {

constexpr cache::Field kGrad{"a grad()", describe_tensor}, kExposure{"exposure"}, kLeaf{"leaf"},
    kHookInput{"a hook's tensor", describe_tensor};

class StateKey final : hooks::SignedHookKey {
 public:
  cache::Signature& signature() { return signature_; }

  void add_hooks(const engine::TensorImpl& leaf) {
    signature_.add(kLeaf);
    for (const engine::HookTable::Entry& entry : leaf.hooks.entries()) {
      hooks::add_hook(signature_, *entry, entry->is_opaque());
      if (!entry->is_opaque()) collect(*entry->hook);
    }
  }

 private:
  void input(const Tensor& tensor) override {
    add_tensor(signature_, kHookInput, tensor, 0);
    if (!tensor.defined()) return;
    const Array& array = engine::array_of(tensor);
    signature_.extend({reinterpret_cast<intptr_t>(array.storage().get()), array.layout().offset});
  }
};

template <class T>
bool is_same(const std::weak_ptr<T>& a, const std::weak_ptr<T>& b) {
  return !a.owner_before(b) && !b.owner_before(a);
}

bool have_same_bytes(const std::shared_ptr<Storage>& a, const std::shared_ptr<Storage>& b) {
  const auto bytes_of = [](const auto& storage) {
    return engine::wrap(Array(storage, kUInt8, Layout::contiguous(storage->bytes())));
  };
  return equal(bytes_of(a), bytes_of(b));
}

std::optional<std::string> find_change_of_arithmetic(const Shortcut& was, const Shortcut& now) {
  if (was.compiled.has_value() != now.compiled.has_value())
    return was.compiled ? "its arithmetic is gone" : "it has gained arithmetic";
  if (!was.compiled) return std::nullopt;
  const std::shared_ptr<const CompiledTape> before = was.compiled->lock(), after = now.compiled->lock();
  if (before && after && before != after) {
    if (auto change = compiler::difference(before->program.dataflow()->unpack(), after->program.dataflow()->unpack()))
      return change;
  }
  const auto same_number = [](const auto& a, const auto& b) {
    return a.mark == b.mark && (a.mark >= 0 || a.bits == b.bits);
  };
  if (!std::ranges::equal(was.numbers, now.numbers, same_number)) return "it computes with another number";
  if (was.inputs != now.inputs) return "it reads other parts of its tensors";
  if (!std::ranges::equal(was.constants, now.constants, have_same_bytes)) return "it makes a tensor of other numbers";
  return std::nullopt;
}

bool have_same_effects(const Shortcut& was, const Shortcut& now) {
  const auto same_grad = [](const auto& a, const auto& b) { return is_same(a.owner, b.owner) && a.after == b.after; };
  const auto same_setting = [](const auto& a, const auto& b) { return is_same(a.cell, b.cell) && a.value == b.value; };
  const auto same_bump = [](const auto& a, const auto& b) { return is_same(a.counter, b.counter) && a.by == b.by; };
  return was.boundary == now.boundary && std::ranges::equal(was.bumps, now.bumps, same_bump) &&
         was.results == now.results && std::ranges::equal(was.grads, now.grads, same_grad) &&
         std::ranges::equal(was.settings_written, now.settings_written, same_setting) &&
         was.result_numbers.lengths == now.result_numbers.lengths &&
         std::ranges::equal(was.result_numbers.values, now.result_numbers.values, {}, bits_of, bits_of);
}

}  // namespace

bool Shortcut::Pin::holds(const LiftedList& sources) const {
  const Array& array = engine::array_of(sources[source].tensor);
  return array.layout().offset == offset && array.storage() == storage.lock();
}

bool Shortcut::Pin::is_stale() const {
  const std::shared_ptr<Storage> memory = storage.lock();
  return memory ? memory->restructurings() != restructurings
                : Storage::restructurings_of_pinned != restructurings_of_pinned;
}

bool Shortcut::has_expired() const {
  return std::ranges::any_of(pins, &Pin::is_stale) || (compiled && compiled->expired()) ||
         std::ranges::any_of(settings_read, [](const auto& setting) { return setting.cell.expired(); }) ||
         std::ranges::any_of(grads, [](const Grad& grad) { return grad.owner.expired(); }) ||
         std::ranges::any_of(captured, [](const Captured& memory) {
           const std::shared_ptr<Storage> storage = memory.storage.lock();
           return !storage || storage->restructurings() != memory.restructurings;
         });
}

cache::Signature describe_state(LiftedList& sources, size_t num_arguments,
                                ArrayRef<std::shared_ptr<engine::TensorImpl>> leaves) {
  StateKey key;
  for (size_t i = num_arguments; i < sources.size(); ++i) {
    add_tensor(key.signature(), kGrad, sources[i].tensor, sources[i].tensor.requires_grad() ? kRequiresGrad : 0);
  }
  key.signature().add(kExposure);
  for (const Lifted& source : sources) {
    key.signature().extend(int64_t{source.tensor.defined() && engine::array_of(source.tensor).storage()->is_exposed()});
  }
  if (sources.size() > 1) find_aliases(sources, key.signature());
  for (const std::shared_ptr<engine::TensorImpl>& leaf : leaves) key.add_hooks(*leaf);
  return std::move(key.signature());
}

std::optional<std::string> find_change(const Shortcut& was, const Shortcut& now) {
  if (!std::ranges::equal(was.captured, now.captured, {}, &Shortcut::Captured::address, &Shortcut::Captured::address)) {
    return "uses other tensors than before. A captured handle probably points at another tensor now; pass it as an "
           "argument, or copy_ into the old one";
  }
  std::optional<std::string> change = find_change_of_arithmetic(was, now);
  if (!change && !have_same_effects(was, now)) change = "it hands on other values";
  if (!change) return std::nullopt;
  return fmt::format(
      "has changed: {}. A captured number has probably changed; pass it as an argument, or as a 0-dim tensor", *change);
}

}  // namespace astern::tracing
