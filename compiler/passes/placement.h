// Arithmetic on numbers, such as an optimiser's bias correction, is traced on the CPU. Where only a GPU uses the
// result, this pass moves the arithmetic there, so that it fuses with its users and the whole program can be one CUDA
// graph.
#pragma once

#include "compiler/dataflow.h"

namespace astern::compiler {

void move_numbers_to_their_users(Dataflow& dataflow);

}  // namespace astern::compiler
