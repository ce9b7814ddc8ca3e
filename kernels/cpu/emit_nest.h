// Turns a loop nest into vector code.
#pragma once

#include "kernels/cpu/arrangement.h"
#include "kernels/cpu/jit.h"
#include "kernels/schedule.h"

namespace astern::kernels::cpu {

Schedule schedule(ArrayRef<Instruction> body, const Structure& structure);

/// How many reductions the code can do in pieces, through `Partials`: all or none.
int num_partial_reductions(const Schedule& schedule, const Structure& structure);

/// Writes a function of `Arguments`.
void emit_nest(const ir::Function& function, ArrayRef<Instruction> body, const Structure& structure, Target target);

}  // namespace astern::kernels::cpu
