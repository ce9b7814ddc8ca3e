// How gradients end up in `.grad`. The same rules run on real tensors and, in a trace, on stand-ins.
#pragma once

#include <memory>

#include "core/layout.h"
#include "engine/node_impl.h"

namespace astern::engine {

/// The leaf's `AccumulateGrad` node: the same one for as long as any graph holds it.
std::shared_ptr<NodeImpl> accumulator_of(const Tensor& leaf);

/// Whether a gradient's memory can serve for a new tensor. Reuse must change nothing but the speed, since a trace does
/// not know who else holds a real tensor. So the new tensor has the same strides, offset and version either way.
bool can_be_reused(const Tensor& grad);
/// Whether it is dense too, so that each of its elements can be changed on its own.
bool can_be_overwritten(const Tensor& grad);

/// Makes the graphs that lead to the leaf throw when they get there. Later graphs get a new node.
void poison_accumulator(const Tensor& leaf);

/// `grad` as it would be stored in a leaf with this layout: in the leaf's strides, and shared with nothing. Its memory
/// is taken over if it meets those conditions already, and is copied otherwise.
Tensor as_leaf_grad(const Layout& leaf, Tensor&& grad);

/// Whether the leaf still wants a gradient. Throws if the leaf has changed so that it cannot take `grad`.
bool takes_grad(const Tensor& leaf, const Tensor& grad);

/// Adds to a leaf's `.grad`, or sets it, under the leaf's lock.
void accumulate_grad(const Tensor& leaf, Tensor grad);

/// Adds to the `.grad` of a tensor that retains its gradient, or sets it. An earlier `.grad` is replaced by the sum,
/// not changed in place.
void accumulate_retained_grad(TensorImpl& tensor, Tensor grad);

}  // namespace astern::engine
