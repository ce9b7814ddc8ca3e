#pragma once

#include <memory>

#include "kernels/backend.h"
#include "kernels/cpu/jit.h"

namespace astern::kernels::cpu {

/// A back end with the vectors of any machine. `cpu_backend()` is the one for this machine's.
std::unique_ptr<Backend> make_backend(Target target);

}  // namespace astern::kernels::cpu
