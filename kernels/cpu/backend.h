#pragma once

#include <memory>

#include "kernels/backend.h"
#include "kernels/cpu/target.h"

namespace astern::kernels::cpu {

/// Makes a back end for any target that this processor has. `cpu_backend()` is the one that the process has settled on.
std::unique_ptr<Backend> make_backend(Target target);

}  // namespace astern::kernels::cpu
