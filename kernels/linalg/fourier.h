// Stockham's fast Fourier transform, of several lines side by side in the lanes of a vector.
#pragma once

#include "kernels/backend.h"
#include "kernels/linalg/dense.h"

namespace astern::kernels::linalg {

/// Runs `kFourier` on the whole batch. `T` is float or double.
template <class T>
void transform_lines(const MatrixCall& call, ArrayRef<Buffer> buffers, const Machine<T>& machine);

}  // namespace astern::kernels::linalg
