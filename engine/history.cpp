#include "engine/history.h"

#include <mutex>

#include "astern/engine/modes.h"
#include "core/check.h"
#include "engine/accumulate_grad.h"
#include "engine/dependencies.h"
#include "engine/restride.h"
#include "engine/thread_state.h"

namespace astern::engine {
namespace {

std::string_view trouble_with(const TensorImpl& view) {
  if (array_of(view.base).storage() != view.array.storage()) return "its base has since been given other data";
  switch (view.view_kind) {
    case ViewKind::kPlain: return "";
    case ViewKind::kOneOfSeveral: return "it came from an op that returns several views, such as chunk or unbind";
    case ViewKind::kWithoutGrad: return "it was made with grad mode off";
    case ViewKind::kInInference: return "it was made in inference mode";
    case ViewKind::kFromFunction: return "it was returned by a custom function, whose backward would be bypassed";
  }
  return "";
}

// The same elements as `view`, with a history that leads straight to its base as that is now.
Tensor view_anew(const TensorImpl& view) {
  const InferenceMode record(false);
  Layout layout = view.array.layout();
  layout.offset -= array_of(view.base).layout().offset;
  return restride(view.base, std::move(layout));
}

void refresh_view(const Tensor& tensor, TensorImpl& view) {
  const std::lock_guard lock(view.history_lock);
  const int64_t version = *view.version;
  if (view.view_version == version || (!view.grad_fn && !view.base.requires_grad())) return;
  if (const std::string_view trouble = trouble_with(view); !trouble.empty()) {
    fail(
        "a view of shape {} cannot be used after it or its base was modified inplace, because {}. Take the view again, "
        "or use a clone",
        view.array.sizes(), trouble);
  }
  set_history(tensor, impl_of(view_anew(view)).grad_fn, 0);
  view.view_version = version;
}

bool is_trainable_leaf(const TensorImpl& impl) { return impl.requires_grad && !impl.grad_fn; }

}  // namespace

const std::shared_ptr<NodeImpl>& history_of(const Tensor& tensor) {
  TensorImpl& impl = impl_of(tensor);
  if (impl.base.defined()) refresh_view(tensor, impl);
  return impl.grad_fn;
}

const std::shared_ptr<NodeImpl>& last_history_of(const Tensor& tensor) {
  const TensorImpl& impl = impl_of(tensor);
  return impl.base.defined() && !trouble_with(impl).empty() ? impl.grad_fn : history_of(tensor);
}

Edge gradient_edge(const Tensor& tensor) {
  if (!tensor.defined()) return {};
  const TensorImpl& impl = impl_of(tensor);
  const std::shared_ptr<NodeImpl>& node = history_of(tensor);
  if (!node && !impl.requires_grad) return {};
  if (Dependencies* dependencies = Dependencies::active()) dependencies->note_differentiable(tensor);
  return node ? Edge{node, impl.output_nr} : Edge{accumulator_of(tensor), 0};
}

void set_history(const Tensor& tensor, std::shared_ptr<NodeImpl> node, uint32_t output_nr) {
  TensorImpl& impl = impl_of(tensor);
  if (impl.retains_grad) {
    impl.grad_fn->hooks().get()->remove(Phase::kRetainGrad, impl.output_nr, std::nullopt);
    if (node) node->hooks().get()->add({.phase = Phase::kRetainGrad, .output = output_nr, .retainer = tensor.impl()});
    impl.retains_grad = node != nullptr;
  }
  impl.grad_fn = std::move(node);
  impl.output_nr = output_nr;
}

void inherit_history(const Tensor& target, const Tensor& value) {
  const TensorImpl& impl = impl_of(target);
  const TensorImpl& whole = impl.base.defined() ? impl_of(impl.base) : impl;
  count_restructuring(whole, "gives a history to a tensor that it has not made");
  if (impl.base.defined()) {
    record_write_through_view(impl.base, target, value);
    history_of(target);
  } else {
    set_history(target, history_of(value), impl_of(value).output_nr);
  }
}

Tensor before_change(const Tensor& target) {
  const TensorImpl& impl = impl_of(target);
  Tensor old = alias_of(target, impl.array.layout());
  if (impl.base.defined()) {
    set_history(old, impl_of(view_anew(impl)).grad_fn, 0);
  } else {
    set_history(old, impl.grad_fn, impl.output_nr);
  }
  impl_of(old).is_about_to_change = true;
  return old;
}

void check_can_record_change(std::string_view op, const Tensor& target) {
  dispatch::refuse_if_recording("records a backward graph");  // Here, since every stand-in looks like a leaf.
  const TensorImpl& impl = impl_of(target);
  if (impl.base.defined()) {
    if (const std::string_view trouble = trouble_with(impl); !trouble.empty()) {
      fail("{}: a view of shape {} cannot be modified inplace with grad mode on, because {}. Change a clone of it", op,
           target.sizes(), trouble);
    }
    if (array_of(impl.base).layout().may_overlap_itself()) {
      fail("{}: cannot record a change to a view of a tensor whose elements share memory. Change a clone of it", op);
    }
  }
  if (is_trainable_leaf(impl) || (impl.base.defined() && is_trainable_leaf(impl_of(impl.base)))) {
    fail(
        "{}: {}a leaf Variable that requires grad (shape {}) cannot be used in an in-place operation with grad mode "
        "on. Change it under a NoGradGuard, or change a clone",
        op, is_trainable_leaf(impl) ? "" : "a view of ", target.sizes());
  }
}

Tensor make_view(const Tensor& source, Layout layout, ViewKind kind) {
  const TensorImpl& from = impl_of(source);
  Tensor view = alias_of(source, std::move(layout));
  if (from.is_inference) return view;

  // A view that was made a leaf is where gradients stop, so it serves as a base.
  const bool has_base = from.base.defined() && !is_trainable_leaf(from);
  if (!is_recording_graph()) {
    kind = thread_state().inference ? ViewKind::kInInference : ViewKind::kWithoutGrad;
  } else if (kind == ViewKind::kPlain && has_base) {
    kind = from.view_kind;
  }
  TensorImpl& impl = impl_of(view);
  impl.set_base(has_base ? from.base : source);
  impl.view_version = *impl.version;
  impl.view_kind = kind;
  return view;
}

}  // namespace astern::engine
