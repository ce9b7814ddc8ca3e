// The code for a nest whose innermost loop is too short to fill a vector, such as the three coordinates of points in
// space. That loop is unrolled, and the lanes run along the loop outside it.
#pragma once

#include "kernels/cpu/arrangement.h"
#include "kernels/cpu/ir.h"
#include "kernels/cpu/target.h"

namespace astern::kernels::cpu {

/// Emits a function that takes `Arguments`. `structure.unrolled` is not 0.
void emit_short_rows(const ir::Function& function, ArrayRef<Instruction> body, const Structure& structure,
                     Target target);

}  // namespace astern::kernels::cpu
