// A tensor's autograd state. In the trace of a backward pass, a stand-in does not have the real tensor's state, so what
// would read or change it is refused.
#include <mutex>

#include "astern/engine/tensor.h"
#include "core/check.h"
#include "core/log.h"
#include "dispatch/recorder.h"
#include "engine/complex.h"
#include "engine/history.h"
#include "engine/thread_state.h"

namespace astern {
namespace {

using dispatch::refuse_if_recording;
using engine::impl_of;
using engine::TensorImpl;

const std::shared_ptr<engine::NodeImpl>& visible_history(const Tensor& tensor) {
  refuse_if_recording("looks at a tensor's history");
  return engine::history_of(tensor);
}

// Unlike `visible_history`, it can be asked of a view that may no longer be used.
bool has_history(const Tensor& tensor) {
  refuse_if_recording("looks at a tensor's history");
  return engine::last_history_of(tensor) != nullptr;
}

}  // namespace

bool Tensor::requires_grad() const {
  const TensorImpl* impl = impl_.get();
  return impl != nullptr &&
         (impl->requires_grad || impl->grad_fn || impl->base.requires_grad() || impl->parts.requires_grad());
}

const Tensor& Tensor::requires_grad_(bool on) const {
  if (is_complex()) return impl_->parts.requires_grad_(on), *this;
  TensorImpl& impl = impl_of(*this);
  if (!on && !requires_grad()) return *this;
  refuse_if_recording("changes requires_grad");
  if (!is_leaf()) {
    if (on) return *this;
    fail("requires_grad_: only a leaf can stop requiring gradients, and this came from {}. Use detach()",
         impl.grad_fn->label());
  }
  if (on && !is_floating_point()) fail("requires_grad_: only floating point tensors have gradients, not {}", dtype());
  if (on && impl.is_inference && !engine::thread_state().inference) {
    fail("requires_grad_: an inference tensor cannot require gradients outside inference mode; use a clone of it");
  }
  if (impl.requires_grad != on) count_restructuring(impl, "changes requires_grad of a tensor that it has not made");
  impl.requires_grad = on;
  return *this;
}

bool Tensor::is_leaf() const { return !has_history(engine::parts_of(*this)); }
std::shared_ptr<autograd::Node> Tensor::grad_fn() const { return visible_history(engine::parts_of(*this)); }
int64_t Tensor::output_nr() const { return has_history(*this) ? impl_of(*this).output_nr : 0; }

const Tensor& Tensor::grad() const {
  if (is_complex()) {
    const Tensor& parts = impl_->parts.grad();
    const std::lock_guard lock(impl_->grad_lock);
    if (!engine::parts_of(impl_->grad).is_same(parts))
      impl_->grad = parts.defined() ? engine::as_complex(parts) : Tensor();
    return impl_->grad;
  }
  const Tensor& grad = mutable_grad();
  if (const TensorImpl& impl = impl_of(*this); !grad.defined() && impl.grad_fn && !impl.retains_grad) {
    logging::warn(logging::Channel::kGraph,
                  fmt::format("grad: this result of {} is not a leaf, so backward leaves its grad() undefined. Call "
                              "retain_grad() on it first",
                              impl.grad_fn->label()));
  }
  return grad;
}

Tensor& Tensor::mutable_grad() const {
  if (is_complex()) fail("mutable_grad: does not take complex tensors. Change grad() in place");
  return engine::grad_of(*this);
}

void Tensor::retain_grad() const {
  if (is_complex()) return impl_->parts.retain_grad();
  TensorImpl& impl = impl_of(*this);
  if (!requires_grad()) fail("retain_grad: the tensor does not require grad, so it will never have one");
  if (!visible_history(*this) || impl.retains_grad) return;
  count_restructuring(impl, "retains the gradient of a tensor that it has not made");
  impl.grad_fn->hooks().get()->add({.phase = engine::Phase::kRetainGrad, .output = impl.output_nr, .retainer = impl_});
  impl.retains_grad = true;
}

bool Tensor::retains_grad() const {
  const Tensor& parts = engine::parts_of(*this);
  return has_history(parts) && impl_of(parts).retains_grad;
}

Tensor Tensor::detach() const {
  if (is_complex()) return engine::as_complex(impl_->parts.detach());
  return engine::alias_of(*this, engine::array_of(*this, "detach").layout());
}

Tensor& Tensor::detach_() const {
  if (is_complex()) return impl_->parts.detach_(), const_cast<Tensor&>(*this);
  refuse_if_recording("detaches a tensor in place");
  if (is_view()) fail("detach_: a view cannot be detached in place; use detach()");
  count_restructuring(*impl_, "detaches in place a tensor that it has not made");
  engine::set_history(*this, nullptr, 0);
  impl_->requires_grad = false;
  return const_cast<Tensor&>(*this);
}

Tensor Tensor::data() const {
  if (is_complex()) return engine::as_complex(impl_->parts.data());
  Tensor alias = detach();
  alias.impl_->version = make_small<engine::Version>(0);
  return alias;
}

void Tensor::set_data(const Tensor& source) const {
  if (is_complex() && source.is_complex()) return impl_->parts.set_data(source.impl_->parts), engine::refresh(*this);
  refuse_if_recording("calls set_data");
  TensorImpl& impl = impl_of(*this);
  const Array& array = engine::array_of(source, "set_data");
  if (requires_grad() && !source.is_floating_point()) {
    fail("set_data: a tensor that requires gradients must stay floating point, but the new data is {}", array.dtype());
  }
  count_restructuring(impl, "calls set_data on a tensor that it has not made");
  if (impl.base.defined()) {
    if (impl.view_kind == engine::ViewKind::kPlain) engine::history_of(*this);
    impl.set_base({});
  }
  if (std::exchange(impl.counts_as_save, false)) --impl.array.storage()->pending().saves;
  impl.array = array;
  if (const std::shared_ptr<TensorImpl> saved = impl.saved_alias.lock()) saved->array = impl.array;
}

int64_t Tensor::_version() const {
  dispatch::forbid_repeating("reads a version counter");
  if (is_inference()) fail("_version: inference tensors do not track a version counter");
  return *impl_->version;
}

bool Tensor::is_view() const {
  refuse_if_recording("asks whether a tensor is a view");
  return impl_of(*this).base.defined();
}

const Tensor& Tensor::_base() const {
  if (!is_view()) fail("_base: the tensor is not a view");
  return impl_->base;
}

bool Tensor::is_inference() const { return impl_of(*this).is_inference; }

}  // namespace astern
