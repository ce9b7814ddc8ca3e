#pragma once

#include "kernels/loop_nest.h"

namespace astern::kernels::cuda {

/// A nest that copies its first buffer to its second, for operands that a library cannot take as they are.
inline LoopNest copy_nest(Dtype dtype, const Dims& sizes, IntArrayRef from_strides, IntArrayRef to_strides) {
  LoopNest nest;
  nest.extents = sizes;
  const int16_t value =
      nest.add({.kind = Instruction::Kind::kLoad, .dtype = dtype, .access = nest.add_access(from_strides)});
  nest.add({.kind = Instruction::Kind::kStore,
            .dtype = dtype,
            .access = nest.add_access(to_strides),
            .args = {value, -1, -1}});
  return nest;
}

}  // namespace astern::kernels::cuda
