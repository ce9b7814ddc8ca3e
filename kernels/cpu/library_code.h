#pragma once

#include "kernels/backend.h"
#include "kernels/cpu/target.h"

namespace astern::kernels::cpu {

/// Obtains all the generated code that this call could use, with these sizes and layouts or with most others. A call
/// that runs finds its own code, so this is only for a pack, and for a program that must have no interpreted kernel.
void obtain_code_for(const LibraryCall& call, Target target);

}  // namespace astern::kernels::cpu
