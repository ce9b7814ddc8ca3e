#include "ops/foreach/batched_calls.h"

#include <algorithm>

#include "engine/tensor_impl.h"

namespace astern::ops {
namespace {

void check_length(std::string_view name, size_t found, size_t length) {
  if (length == 0) fail("_foreach_{}: the list is empty; it must have at least one tensor", name);
  if (found != length)
    fail("_foreach_{}: the lists must be equally long, but have {} and {} items", name, length, found);
}

const Array& array_in(const Tensor* tensor) { return tensor->impl()->array; }

}  // namespace

void check_list(std::string_view name, TensorList list, size_t length) {
  check_length(name, list.size(), length);
  const Tensor* undefined = std::ranges::find_if_not(list, &Tensor::defined);
  if (undefined != list.end()) fail("_foreach_{}: tensor {} of a list is undefined", name, undefined - list.begin());
}

void check_list(std::string_view name, ArrayRef<Scalar> list, size_t length) {
  check_length(name, list.size(), length);
}

void check_list(std::string_view name, const Tensor& shared, size_t /*length*/) {
  if (!shared.defined()) fail("_foreach_{}: the other tensor is undefined", name);
}

bool can_lift_scalars(ArrayRef<const Tensor*> tensors) {
  const Dtype dtype = array_in(tensors[0]).dtype();
  bool may_record = false;
  for (const Tensor* tensor : tensors) {
    const TensorImpl& impl = *tensor->impl();
    if (impl.array.dtype() != dtype) return false;
    may_record |= impl.requires_grad || impl.grad_fn || impl.base.defined();
  }
  return isFloatingType(dtype) && !(may_record && records(tensors));
}

void check_shapes(std::string_view name, size_t index, ArrayRef<const Tensor*> tensors, bool in_place) {
  const IntArrayRef first = array_in(tensors[0]).sizes();
  if (std::ranges::all_of(tensors, [&](const Tensor* tensor) { return array_in(tensor).sizes() == first; })) return;
  const std::string where = fmt::format("_foreach_{}, at index {}", name, index);
  const Dims sizes = common_sizes(where, tensors);
  if (in_place) check_fits(where, array_in(tensors[0]), sizes, array_in(tensors[0]).dtype());
}

}  // namespace astern::ops
