// The code of each primitive. An op gives the same bits on a scalar as in any lane of a vector.
#pragma once

#include "core/primitive.h"
#include "kernels/cpu/ir.h"

namespace astern::kernels::cpu {

/// The lanes of the current vector that lie inside the loop: the first `count`.
struct ActiveLanes {
  ir::Value count;
  ir::Value mask;  // A literal if every lane is active.
};

/// If the op faults in an active lane, the function fails, leaving a `Fault` in its `Arguments`.
ir::Value emit_op(const ir::Function& function, Op op, Dtype result, ArrayRef<ir::Value> args,
                  const ActiveLanes& active);

/// For ops that cannot fault, and that combine two values of one dtype into a third.
ir::Value emit_combination(Op op, const ir::Value& a, const ir::Value& b);

/// The time that the op takes for each element, in vector additions.
int cost_of(Op op);

/// The result of reducing nothing, in the dtype of the accumulator.
ir::Value emit_identity(const ir::Function& function, Reducer reducer, Dtype dtype);

}  // namespace astern::kernels::cpu
