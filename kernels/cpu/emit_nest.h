// Turns a loop nest into vector code.
#pragma once

#include "kernels/cpu/arrangement.h"
#include "kernels/cpu/ir.h"
#include "kernels/cpu/target.h"
#include "kernels/row_schedule.h"

namespace astern::kernels::cpu {

RowSchedule schedule_row(ArrayRef<Instruction> body, const Structure& structure);

/// How many reductions the code can do in pieces, through `Partials`: all or none.
int num_partial_reductions(const RowSchedule& schedule, const Structure& structure);

/// Emits the nest as a function that takes `Arguments`.
void emit_nest(const ir::Function& function, ArrayRef<Instruction> body, const Structure& structure, Target target);

/// Whether the nest has a scatter whose offset stays the same in its inner loops. Its code then heeds the range of
/// offsets in its `Arguments`.
bool scatters_rows(ArrayRef<Instruction> body, const Structure& structure);

}  // namespace astern::kernels::cpu
