#pragma once

#include "kernels/backend.h"
#include "kernels/linalg/dense.h"

namespace astern::kernels::linalg {

/// Runs the routine on each matrix of the batch. `T` is its dtype's.
template <class T>
void run_routine(const MatrixCall& call, ArrayRef<Buffer> buffers, const Machine<T>& machine);

/// A kernel that does so in plain loops, for the reference back end.
std::unique_ptr<const Kernel> make_kernel(const MatrixCall& call);

}  // namespace astern::kernels::linalg
