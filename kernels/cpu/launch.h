// Runs a nest's code: whole if the work is small, and otherwise in parts on several threads.
#pragma once

#include "kernels/backend.h"
#include "kernels/cpu/code_cache.h"

namespace astern::kernels::cpu {

/// Rows are shared out by the number of threads, which cannot change a result. Reductions are cut by shape alone.
void launch(const NestCode& code, const Arrangement& arrangement, ArrayRef<Buffer> buffers);

/// For `Backend::run_each`. Each row gives the bits that it would give alone.
void launch_each(const NestCode& code, const Arrangement& arrangement, IntArrayRef lengths, ArrayRef<Buffer> table);

}  // namespace astern::kernels::cpu
