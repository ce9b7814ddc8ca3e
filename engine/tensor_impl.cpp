#include "engine/tensor_impl.h"

#include "core/check.h"
#include "engine/call_watch.h"
#include "engine/dependencies.h"
#include "engine/fake_tracker.h"
#include "engine/thread_state.h"

namespace astern::engine {

std::shared_ptr<TensorImpl> make_impl(Array array, std::shared_ptr<Version> version) {
  auto impl = make_small<TensorImpl>(std::move(array), std::move(version));
  if (impl->array.is_fake()) FakeTracker::note(impl);
  if (CallWatch* watch = CallWatch::active()) watch->note_made(*impl);
  return impl;
}

void count_change(TensorImpl& impl, int64_t times) {
  *impl.version += times;
  Storage& storage = *impl.array.storage();
  storage.count_write();
  if (Dependencies* dependencies = Dependencies::active()) dependencies->note_write(storage);
  if (CallWatch* watch = CallWatch::active()) watch->note_change(impl.version, times);
}

void count_restructuring(const TensorImpl& impl, std::string_view action) {
  if (const CallWatch* watch = CallWatch::active(); watch != nullptr && watch->has_made(impl)) return;
  CallWatch::note(action);
  impl.array.storage()->count_restructuring();
}

void fail_as_undefined() {
  fail("the tensor is undefined: it was never assigned, or is a gradient that nothing produced");
}

Tensor& grad_of(const Tensor& tensor, bool is_read) {
  TensorImpl& impl = impl_of(tensor);
  if (impl.knows_grad) return impl.grad;
  dispatch::refuse_if_recording("uses the grad of a tensor other than its own");
  if (CallWatch* watch = CallWatch::active()) watch->note_grad(tensor, is_read);
  return impl.grad;
}

void fail_as_complex(std::string_view op) {
  fail("{}: does not take complex tensors. Work on view_as_real() of it", op);
}

const Array& array_of(const Tensor& tensor, std::string_view op) {
  const Array& array = outline_of(tensor, op);
  if (isComplexType(array.dtype())) fail_as_complex(op);
  return array;
}

const Array& outline_of(const Tensor& tensor, std::string_view op) {
  if (!tensor.defined()) {
    fail("{}: a tensor is undefined: it was never assigned, or is a gradient that nothing produced", op);
  }
  return tensor.impl()->array;
}

Tensor wrap(Array array) {
  auto impl = make_impl(std::move(array), make_small<Version>(0));
  impl->is_inference = thread_state().inference;
  return Tensor(std::move(impl));
}

Tensor number(const Scalar& value) {
  // Numbers never change, so all share one counter, which nobody owns.
  static Version unchanging = 0;
  auto impl =
      make_small<TensorImpl>(Array::number(value), std::shared_ptr<Version>(std::shared_ptr<void>(), &unchanging));
  impl->is_number = true;
  return Tensor(std::move(impl));
}

bool is_number(const Tensor& tensor) { return tensor.defined() && tensor.impl()->is_number; }

Tensor alias_of(const Tensor& model, Layout layout) {
  const TensorImpl& from = impl_of(model);
  auto impl = make_impl(from.array.view(std::move(layout)), from.version);
  impl->is_inference = from.is_inference;
  return Tensor(std::move(impl));
}

bool is_sole_owner(const Tensor& tensor) {
  const TensorImpl& impl = impl_of(tensor);
  const std::shared_ptr<Storage>& storage = impl.array.storage();
  if (tensor.use_count() != 1 || storage->is_borrowed() || storage->is_number()) return false;
  if (!impl.base.defined()) return storage.use_count() == 1;
  return storage.use_count() == 2 && impl.base.use_count() == 1 && array_of(impl.base).storage() == storage;
}

}  // namespace astern::engine
