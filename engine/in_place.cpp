#include "engine/in_place.h"

#include <algorithm>

#include "astern/engine/modes.h"
#include "core/check.h"
#include "dispatch/prim.h"
#include "dispatch/recorder.h"
#include "engine/autocast.h"
#include "engine/creation.h"
#include "engine/differentiable.h"
#include "engine/history.h"

namespace astern::engine {
namespace {

void overwrite(std::string_view op, const Array& target, const Tensor& value) {
  const Array& source = array_of(value, op);
  check_fits(op, target, source.sizes(), source.dtype());
  prim::map_into(target, Op::kCopy, source.dtype(), {&source});
}

// For a result that does not depend smoothly on the old value, such as a comparison's.
Tensor with_zero_derivative(const Tensor& value, const Tensor& old) {
  return differentiable("ZeroBackward0", array_of(value), wrt(old, [](const Tensor& grad) {
                          return constant_tensor(0, grad.dtype(), Layout::contiguous(grad.sizes()), grad.device());
                        }));
}

// Whether nothing else has the value or its node, so that the node can be handed on to a tensor of another dtype.
bool is_only_result(const Tensor& value) {
  const std::shared_ptr<NodeImpl>& node = history_of(value);
  return value.use_count() == 1 && !impl_of(value).base.defined() && node.use_count() == 1 && node->specs().size() == 1;
}

void update_recorded(std::string_view op, const Tensor& target, OutOfPlace compute) {
  check_can_record_change(op, target);
  TensorImpl& impl = impl_of(target);
  const Tensor old = before_change(target);
  Tensor value = compute(old);
  check_fits(op, impl.array, value.sizes(), value.dtype());
  if (!is_only_result(value)) value = value.to(target.dtype());
  if (!value.requires_grad()) value = with_zero_derivative(value, old);

  overwrite(op, impl.array, value);
  count_change(impl);
  const std::shared_ptr<NodeImpl>& node = history_of(value);
  if (!node) return;
  const bool moves_result = value.dtype() == target.dtype() && value.use_count() == 1;
  if (value.dtype() != target.dtype()) node->narrow_result(target.dtype());
  if (moves_result) node->move_saved_result(impl_of(value).output_nr, target);
  inherit_history(target, value);
  if (moves_result && impl.base.defined() && node->specs().size() == 1) node->set_result_view(impl.grad_fn);
}

}  // namespace

void check_fits(std::string_view op, const Array& target, IntArrayRef sizes, Dtype dtype) {
  if (sizes != target.sizes()) {
    fail("{}: the result has shape {}, and cannot be written to a tensor of shape {}", op, sizes, target.sizes());
  }
  if (kind_of(dtype) > kind_of(target.dtype())) {
    fail("{}: the result is {}, and cannot be written to a tensor of {}", op, dtype, target.dtype());
  }
}

void check_writable(std::string_view op, const Tensor& target) {
  const Array& array = array_of(target, op);
  ASTERN_ASSERT(!array.storage()->is_number());
  if (target.is_inference() && !InferenceMode::is_enabled()) {
    fail("{}: an inference tensor cannot be updated inplace outside InferenceMode; change a clone of it", op);
  }
  if (array.layout().may_overlap_itself()) {
    fail("{}: several elements of the tensor (shape {}, strides {}) share one memory location; change a clone of it",
         op, array.sizes(), array.strides());
  }
}

Tensor& update(std::string_view op, const Tensor& target, ArrayRef<const Tensor*> others, OutOfPlace compute) {
  return update(op, target, others, compute, [&](const Array& array) { overwrite(op, array, compute(target)); });
}

Tensor& update(std::string_view op, const Tensor& target, ArrayRef<const Tensor*> others, OutOfPlace compute,
               FunctionRef<void(const Array& target)> write) {
  check_writable(op, target);
  const NoAutocast no_autocast;
  if (target.is_floating_point() && (records(&target) || records(others))) {
    update_recorded(op, target, compute);
  } else {
    write(array_of(target));
    count_change(impl_of(target));
  }
  return const_cast<Tensor&>(target);
}

Tensor& update_directly(std::string_view op, const Tensor& target, ArrayRef<const Tensor*> others, OldValue old_value,
                        FunctionRef<Tensor(const Tensor& old, Array outline)> record,
                        FunctionRef<void(const Array& target)> write) {
  check_writable(op, target);
  TensorImpl& impl = impl_of(target);
  Tensor value;
  if (target.is_floating_point() && (records(&target) || records(others))) {
    check_can_record_change(op, target);
    // The node of a view's base gives zeros for the elements that are overwritten.
    const bool is_implied =
        old_value == OldValue::kDiscarded && impl.base.defined() && std::ranges::none_of(others, &Tensor::is_inference);
    value = record(is_implied ? Tensor() : before_change(target),
                   Array::outline(target.dtype(), Layout::contiguous(target.sizes()), target.device()));
  }
  write(impl.array);
  count_change(impl);
  if (value.defined()) inherit_history(target, value);
  return const_cast<Tensor&>(target);
}

Tensor& update_layout(std::string_view op, const Tensor& target, OutOfPlace compute) {
  TensorImpl& impl = impl_of(target);
  if (impl.is_stand_in || !impl.array.is_fake())
    dispatch::refuse_if_recording("changes the shape of a tensor that it was given");
  count_restructuring(impl, "changes the shape of a tensor that it has not made");
  const bool is_recorded = records(&target);
  if (is_recorded) check_can_record_change(op, target);
  if (!is_recorded && impl.grad_fn && !impl.base.defined()) {
    fail("{}: with grad mode off, cannot change the shape of a tensor that has a history; use the view op", op);
  }

  const Tensor view = compute(target);
  impl.array = array_of(view);
  // The new version makes a view rebuild its history from its base, unless it is given a history below.
  ++*impl.version;
  if (is_recorded) {
    set_history(target, impl_of(view).grad_fn, impl_of(view).output_nr);
    impl.view_version = *impl.version;
  }
  return const_cast<Tensor&>(target);
}

}  // namespace astern::engine
