// The decompositions that OpenBLAS's LAPACK does. Its serial build is loaded on first use, and privately: most programs
// never need its 35 MB, and some have a BLAS of their own.
#pragma once

#include "core/matrix_routine.h"
#include "kernels/linalg/dense.h"

namespace astern::kernels::linalg {

/// Runs `kQr`, `kEigh` or `kSvd` on one matrix. `results` has the address of each of the routine's. `T` is float or
/// double.
template <class T>
void decompose(const MatrixRoutine& routine, const Machine<T>& machine, const Dense<T>& a, void* const* results);

/// The same for `kLeastSquares`.
template <class T>
void solve_least_squares(const Machine<T>& machine, const Dense<T>& a, const Dense<T>& b, double rcond,
                         void* const* results);

}  // namespace astern::kernels::linalg
