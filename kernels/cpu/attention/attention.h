#pragma once

#include "kernels/backend.h"
#include "kernels/cpu/target.h"

namespace astern::kernels::cpu {

/// Goes through the scores block by block, and skips the blocks that a causal mask hides. The blocks, and so the
/// results, depend on the shapes alone.
void attend(const Attention& work, ArrayRef<Buffer> buffers, Target target);

}  // namespace astern::kernels::cpu
