#include "engine/saved_tensor.h"

#include <mutex>
#include <utility>

#include "core/check.h"
#include "dispatch/prim.h"
#include "dispatch/side_effects.h"
#include "engine/history.h"
#include "engine/packing.h"
#include "engine/thread_state.h"

namespace astern::engine {
namespace {

// Tells a tape that this handle, which must be the node's own, is wanted only by backward.
Tensor counted_as_save(Tensor alias) {
  TensorImpl& impl = impl_of(alias);
  Storage::Pending& pending = impl.array.storage()->pending();
  impl.counts_as_save = pending.writer.load(std::memory_order_relaxed) != nullptr;
  if (impl.counts_as_save) ++pending.saves;
  return alias;
}

// A tensor with a history is kept as an alias. Were the original kept, a later in-place op could make it depend on the
// node that holds it, and neither would ever be freed. A leaf is kept itself, so that backward sees `set_data`.
Tensor handle_to_save(const Tensor& tensor) {
  const TensorImpl& impl = impl_of(tensor);
  if (!history_of(tensor) && !impl.is_about_to_change) return tensor;
  Tensor kept = impl.is_about_to_change ? wrap(prim::map(Op::kCopy, impl.array.dtype(), {&impl.array}))
                                        : alias_of(tensor, impl.array.layout());
  set_history(kept, impl.grad_fn, impl.output_nr);
  return counted_as_save(std::move(kept));
}

}  // namespace

/// A packed tensor, and what is known of it without unpacking.
struct SavedTensor::PackedRecord {
  std::shared_ptr<Packed> contents;
  GradSpec spec;
  Dims strides;
  std::shared_ptr<Version> version;
  Edge history;
};

SavedTensor SavedTensor::of_operand(const Tensor& tensor) {
  if (!tensor.defined()) return {};
  if (tensor.is_inference() && !is_number(tensor)) {
    fail("an inference tensor of shape {} cannot be saved for backward; use a clone of it", tensor.sizes());
  }
  SavedTensor saved = as_is(handle_to_save(tensor));
  saved.pack();
  saved.claim_ = LeafClaim(tensor);
  return saved;
}

SavedTensor SavedTensor::of_result(const Tensor& tensor, uint32_t output_nr) {
  SavedTensor saved = as_is(counted_as_save(tensor.detach()));
  saved.output_nr_ = output_nr;
  saved.pack();
  return saved;
}

void SavedTensor::move_result_to(const Tensor& tensor) {
  if (packed_record_) return;
  tensor_ = counted_as_save(tensor.detach());
  version_ = *impl_of(tensor).version;
}

void SavedTensor::hold_by_alias() {
  if (!tensor_.defined() || tensor_.impl()->grad_fn || tensor_.impl()->requires_grad || is_number(tensor_)) return;
  const Tensor original = std::move(tensor_);
  TensorImpl& impl = *original.impl();
  const std::lock_guard lock(impl.history_lock);
  tensor_ = Tensor(impl.saved_alias.lock());
  if (tensor_.defined() && tensor_.impl()->version == impl.version &&
      array_of(tensor_).storage() == impl.array.storage() && array_of(tensor_).layout() == impl.array.layout()) {
    return;
  }
  tensor_ = alias_of(original, impl.array.layout());
  impl.saved_alias = tensor_.impl();
}

void SavedTensor::pack() {
  Packer* packer = thread_state().packer;
  if (packer == nullptr || is_number(tensor_)) return;
  dispatch::SideEffectWatch::note("packs a saved tensor");
  Edge history = gradient_edge(tensor_);
  std::shared_ptr<Packed> contents = packer->pack(tensor_);
  if (!contents) return;
  const TensorImpl& impl = impl_of(tensor_);
  if (*impl.version != version_) fail("a pack hook has changed its tensor, of shape {}, in place", tensor_.sizes());
  packed_record_ = std::make_shared<PackedRecord>(
      PackedRecord{std::move(contents), GradSpec::of(tensor_), impl.array.strides(), impl.version, std::move(history)});
  tensor_.reset();
}

SavedTensor SavedTensor::as_is(Tensor tensor) {
  SavedTensor saved;
  if (tensor.defined()) saved.version_ = *impl_of(tensor).version;
  saved.tensor_ = std::move(tensor);
  return saved;
}

SavedTensor SavedTensor::token() {
  SavedTensor saved;
  saved.is_token_ = true;
  return saved;
}

int64_t SavedTensor::changes() const { return tensor_.defined() ? *impl_of(tensor_).version - version_ : 0; }

void SavedTensor::check(std::string_view node) const {
  if (is_released_) {
    fail(
        "{}: cannot run backward through this graph a second time, because its saved tensors have been freed. Pass "
        "retain_graph = true to the earlier backward",
        node);
  }
  if (is_poisoned()) fail_as_poisoned(node);
  if (changes() != 0) {
    fail(
        "{}: its saved {}, a {} tensor of shape {}, was modified by an inplace operation: it is at version {}, and was "
        "saved at version {}. Change a clone of it, or change it after backward",
        node, output_nr_ ? "result" : "operand", tensor_.dtype(), tensor_.sizes(), version_ + changes(), version_);
  }
}

Tensor SavedTensor::unpack(std::string_view node, bool with_history) const {
  check(node);
  if (!packed_record_) return tensor_;
  const Tensor given = packed_record_->contents->unpack();
  if (!given.defined()) fail("{}: unpacking its saved tensor gave an undefined one", node);
  if (!packed_record_->spec.fits(given)) {
    fail("{}: it saved a tensor that was {}, but unpacking or recomputing that gave {}", node,
         packed_record_->spec.text(), GradSpec::of(given).text());
  }
  unpacked_as(given).check(node);
  const Tensor tensor = given.detach();
  if (with_history)
    set_history(tensor, std::static_pointer_cast<NodeImpl>(packed_record_->history.function),
                packed_record_->history.input_nr);
  return tensor;
}

// Changes to the original matter only if the tensor is still the original, or an alias of it.
SavedTensor SavedTensor::unpacked_as(Tensor tensor) const {
  SavedTensor plain = as_is(std::move(tensor));
  if (impl_of(plain.tensor_).version == packed_record_->version) plain.version_ = version_;
  plain.claim_ = claim_;
  plain.output_nr_ = output_nr_;
  return plain;
}

Packed* SavedTensor::packed() const { return packed_record_ ? packed_record_->contents.get() : nullptr; }

std::optional<SavedTensor> SavedTensor::peek() const {
  Tensor tensor = packed_record_->contents->peek();
  if (!tensor.defined() || !packed_record_->spec.fits(tensor)) return {};
  return unpacked_as(std::move(tensor));
}

SavedTensor SavedTensor::outline() const {
  const auto& [sizes, dtype, device] = packed_record_->spec;
  return unpacked_as(wrap(Array::outline(dtype, {sizes, packed_record_->strides}, device)));
}

void SavedTensor::drop_unpacked() const {
  if (packed_record_) packed_record_->contents->drop_unpacked();
}

SavedTensor SavedTensor::release() {
  if (tensor_.defined() ? is_number(tensor_) : !is_token_ && !packed_record_) return {};
  SavedTensor held = std::exchange(*this, {});
  is_released_ = true;
  return held;
}

SavedTensor SavedTensor::with_stand_in(Tensor stand_in) const {
  SavedTensor saved = *this;
  saved.tensor_ = std::move(stand_in);
  return saved;
}

}  // namespace astern::engine
