// Reading and changing which node a tensor came from.
#pragma once

#include <memory>
#include <string_view>

#include "engine/node_impl.h"
#include "engine/tensor_impl.h"

namespace astern::engine {

/// The tensor's `grad_fn`. A view's `grad_fn` is first rebuilt if its base has changed, which throws unless the view is
/// `ViewKind::kPlain`.
const std::shared_ptr<NodeImpl>& history_of(const Tensor& tensor);

/// As `history_of`, but a view whose history cannot be rebuilt gives the node that it last had.
const std::shared_ptr<NodeImpl>& last_history_of(const Tensor& tensor);

/// Where the tensor's gradient goes. It is not valid if the tensor is undefined or needs no gradient.
Edge gradient_edge(const Tensor& tensor);

/// Makes `node` the tensor's `grad_fn`. Hooks stay with the old node, as they concern the old value; a request to
/// retain the gradient moves.
void set_history(const Tensor& tensor, std::shared_ptr<NodeImpl> node, uint32_t output_nr);

/// `target` has just been overwritten with the elements of `value`, and takes its history. If `target` is a view, that
/// changes the history of its base.
void inherit_history(const Tensor& target, const Tensor& value);

/// An alias of `target` whose history an in-place op can build on. For a view, that goes straight to the base.
Tensor before_change(const Tensor& target);

/// Throws unless autograd can record an in-place change to the tensor.
void check_can_record_change(std::string_view op, const Tensor& target);

/// A view of `source` that has no history yet.
Tensor make_view(const Tensor& source, Layout layout, ViewKind kind);

}  // namespace astern::engine
