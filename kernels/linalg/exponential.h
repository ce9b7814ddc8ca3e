#pragma once

#include "kernels/linalg/dense.h"

namespace astern::kernels::linalg {

/// Writes `exp(a)` to the contiguous `result`. It is all NaN unless `a` is finite. `T` is float or double.
template <class T>
void exponential(const Machine<T>& machine, const Dense<T>& a, T* result);

}  // namespace astern::kernels::linalg
