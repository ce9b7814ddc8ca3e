// Gradients of a part of a tensor, such as a row. They touch only that part, so that a loop over the rows of a buffer
// takes linear time.
#pragma once

#include "core/function_ref.h"
#include "engine/access.h"
#include "engine/needs.h"

namespace astern::engine {

/// Some elements of a whole, no two of which are the same. They lie `offset` times `stride` past those of `layout`,
/// whose own offset counts from the whole's first element.
struct Part {
  Layout layout;
  Offset offset = {};
  int64_t stride = 1;
};

/// A copy of the part.
Tensor read_part(const Tensor& whole, const Part& part);

/// Replaces the part by `values`, which broadcast to it. Nothing else may be able to see `whole`.
void assign_part(const Tensor& whole, const Part& part, const Tensor& values);

/// Adds `grad` to a part of `sum`, which is what a formula gets for `sum_so_far`, and returns that. If `sum` is
/// undefined, it stands for zeros of the layout `blank`. `part_in` locates the part in a whole of any layout.
Tensor add_to_part(Tensor sum, const Layout& blank, const Tensor& grad, FunctionRef<Part(const Layout& whole)> part_in);

}  // namespace astern::engine
