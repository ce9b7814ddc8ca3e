#include "engine/saved_tensor.h"

#include "compiler/prim.h"
#include "core/check.h"
#include "engine/history.h"
#include "engine/tensor_impl.h"

namespace astern::engine {
namespace {

// A tensor with a history is kept as an alias. Were the original kept, a later in-place op could make it depend on the
// node that holds it, and neither would ever be freed. A leaf is kept itself, so that backward sees `set_data`.
Tensor keepsake(const Tensor& tensor) {
  const TensorImpl& impl = impl_of(tensor);
  if (!history_of(tensor) && !impl.is_about_to_change) return tensor;
  Tensor kept = impl.is_about_to_change ? wrap(prim::map(Op::kCopy, impl.array.dtype(), {&impl.array}))
                                        : alias_of(tensor, impl.array.layout());
  set_history(kept, impl.grad_fn, impl.output_nr);
  return kept;
}

}  // namespace

SavedTensor SavedTensor::of_operand(const Tensor& tensor) {
  if (!tensor.defined()) return {};
  if (tensor.is_inference() && !is_number(tensor)) {
    fail("an inference tensor of shape {} cannot be saved for backward; use a clone of it", tensor.sizes());
  }
  return as_is(keepsake(tensor));
}

SavedTensor SavedTensor::of_result(const Tensor& tensor, uint32_t output_nr) {
  SavedTensor saved = as_is(tensor.detach());
  saved.output_nr_ = output_nr;
  return saved;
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
  if (changes() != 0) {
    fail(
        "{}: its saved {}, a {} tensor of shape {}, was modified by an inplace operation: it is at version {}, and was "
        "saved at version {}. Change a clone of it, or change it after backward",
        node, output_nr_ ? "result" : "operand", tensor_.dtype(), tensor_.sizes(), version_ + changes(), version_);
  }
}

Tensor SavedTensor::release() {
  if (tensor_.defined() ? is_number(tensor_) : !is_token_) return {};
  is_released_ = true;
  return std::move(tensor_);
}

SavedTensor SavedTensor::with_stand_in(Tensor stand_in) const {
  SavedTensor saved = *this;
  saved.tensor_ = std::move(stand_in);
  return saved;
}

}  // namespace astern::engine
