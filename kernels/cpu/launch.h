// Runs a nest's code: whole if the work is small, and otherwise in parts on several threads.
#pragma once

#include "kernels/backend.h"
#include "kernels/cpu/code_cache.h"

namespace astern::kernels::cpu {

/// Results do not depend on the number of threads: that decides only how the rows are shared out, while reductions are
/// cut into pieces by the shape alone.
void launch(const NestCode& code, const Arrangement& arrangement, ArrayRef<Buffer> buffers);

/// Implements `Backend::run_each`. Each row of the table gives the same bits as it would in a launch of its own.
void launch_each(const NestCode& code, const Arrangement& arrangement, IntArrayRef lengths, ArrayRef<Buffer> table);

}  // namespace astern::kernels::cpu
