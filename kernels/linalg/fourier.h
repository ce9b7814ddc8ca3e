// Stockham's fast Fourier transform, of several lines side by side in the lanes of a vector.
#pragma once

#include <array>
#include <complex>
#include <vector>

#include "core/allocator.h"
#include "core/matrix_routine.h"
#include "kernels/linalg/dense.h"

namespace astern::kernels::linalg {

/// `T` is float or double.
template <class T>
class Fourier {
 public:
  static constexpr size_t kLanes = Vector<T>::kLanes;
  struct Line {
    const T* from;
    T* to;  // Contiguous.
  };
  using Lines = std::array<Line, kLanes>;

  explicit Fourier(const MatrixRoutine& routine);

  /// Transforms the lines, which have the strides of `model`.
  void operator()(const Lines& lines, const Dense<T>& model) const;

 private:
  const MatrixRoutine& routine_;
  std::vector<std::complex<T>> roots_;  // The powers of the root of unity.
  memory::Block scratch_;
};

}  // namespace astern::kernels::linalg
