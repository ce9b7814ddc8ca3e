#pragma once

#include <memory>

#include "kernels/backend.h"
#include "kernels/cpu/jit.h"

namespace astern::kernels::cpu {

/// Makes a back end for any width of vector. `cpu_backend()` is the one for this machine's width.
std::unique_ptr<Backend> make_backend(Target target);

}  // namespace astern::kernels::cpu
