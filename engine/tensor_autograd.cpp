// A tensor's autograd state. A trace has only stand-ins, whose state is not the real tensors', so what would read or
// change it there is refused.
#include "astern/engine/tensor.h"
#include "compiler/recorder.h"
#include "core/check.h"
#include "core/log.h"
#include "engine/history.h"
#include "engine/thread_state.h"

namespace astern {
namespace {

using compiler::refuse_if_recording;
using engine::impl_of;
using engine::TensorImpl;

const std::shared_ptr<engine::NodeImpl>& visible_history(const Tensor& tensor) {
  refuse_if_recording("looks at a tensor's history");
  return engine::history_of(tensor);
}

}  // namespace

bool Tensor::requires_grad() const {
  return defined() && (impl_->requires_grad || impl_->grad_fn || impl_->base.requires_grad());
}

const Tensor& Tensor::requires_grad_(bool on) const {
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
  impl.requires_grad = on;
  return *this;
}

bool Tensor::is_leaf() const { return visible_history(*this) == nullptr; }
std::shared_ptr<autograd::Node> Tensor::grad_fn() const { return visible_history(*this); }
int64_t Tensor::output_nr() const { return visible_history(*this) ? impl_->output_nr : 0; }

const Tensor& Tensor::grad() const {
  const Tensor& grad = mutable_grad();
  if (!grad.defined() && impl_->grad_fn && !impl_->retains_grad) {
    logging::warn(logging::Channel::kGraph,
                  fmt::format("grad: this result of {} is not a leaf, so backward leaves its grad() undefined. Call "
                              "retain_grad() on it first",
                              impl_->grad_fn->label()));
  }
  return grad;
}

Tensor& Tensor::mutable_grad() const {
  TensorImpl& impl = impl_of(*this);
  if (!impl.knows_grad) refuse_if_recording("uses the grad of a tensor other than its own");
  return impl.grad;
}

void Tensor::retain_grad() const {
  TensorImpl& impl = impl_of(*this);
  if (!requires_grad()) fail("retain_grad: the tensor does not require grad, so it will never have one");
  if (!visible_history(*this) || impl.retains_grad) return;
  impl.grad_fn->hooks().get()->add({.phase = engine::Phase::kRetainGrad, .output = impl.output_nr, .retainer = impl_});
  impl.retains_grad = true;
}

bool Tensor::retains_grad() const { return visible_history(*this) && impl_->retains_grad; }

Tensor Tensor::detach() const { return engine::alias_of(*this, engine::array_of(*this, "detach").layout()); }

Tensor& Tensor::detach_() const {
  refuse_if_recording("detaches a tensor in place");
  if (is_view()) fail("detach_: a view cannot be detached in place; use detach()");
  engine::set_history(*this, nullptr, 0);
  impl_->requires_grad = false;
  return const_cast<Tensor&>(*this);
}

Tensor Tensor::data() const {
  Tensor alias = detach();
  alias.impl_->version = std::make_shared<engine::Version>(0);
  return alias;
}

void Tensor::set_data(const Tensor& source) const {
  refuse_if_recording("calls set_data");
  TensorImpl& impl = impl_of(*this);
  const Array& array = engine::array_of(source, "set_data");
  if (requires_grad() && !source.is_floating_point()) {
    fail("set_data: a tensor that requires gradients must stay floating point, but the new data is {}", array.dtype());
  }
  if (impl.base.defined()) {
    if (impl.view_kind == engine::ViewKind::kPlain) engine::history_of(*this);
    impl.set_base({});
  }
  impl.array = array;
}

int64_t Tensor::_version() const {
  refuse_if_recording("reads a version counter");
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
