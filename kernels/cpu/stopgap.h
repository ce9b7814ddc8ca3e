// Decides when a thread that has a deadline interprets work whose code is not at hand; see kernels/policy.h.
#pragma once

#include "kernels/backend.h"
#include "kernels/cpu/code_cache.h"

namespace astern::kernels::cpu {

// If one of these returns true, another thread has been asked for the code.

bool should_interpret(const LoopNest& nest, const Structure& structure, Target target);
bool should_interpret(const Matmul& matmul, Target target);

}  // namespace astern::kernels::cpu
