// Elimination for matrices of up to 4 by 4, which come by the thousand in simulations. With the size a constant, the
// loops unroll. Nothing branches on a value, so several matrices go side by side in the lanes of a vector.
#pragma once

#include <array>

#include "kernels/linalg/dense.h"

namespace astern::kernels::linalg {

inline constexpr int64_t kMostTiny = 4;

/// One matrix's work. Any of the results may be null. They are contiguous.
template <class T>
struct TinySystem {
  const T *a, *b;
  T *x, *factors;
  int32_t *status, *pivots;
};

template <class T, int kSize>
class TinyLu {
 public:
  static constexpr int kLanes = Vector<T>::kLanes;
  using Systems = std::array<TinySystem<T>, kLanes>;

  /// Factors the matrices, which have the strides of `a`.
  TinyLu(const Systems& systems, const Dense<T>& a) : systems_(systems) {
    unrolled<0, kSize>(
        [&](int i) { unrolled<0, kSize>([&](int j) { rows_[i][j] = load(&TinySystem<T>::a, a, i, j); }); });
    unrolled<0, kSize>([&](auto k) { eliminate<k>(); });
  }

  void write() const {
    unrolled<0, kLanes>([&](int lane) {
      const TinySystem<T>& system = systems_[lane];
      if (system.status != nullptr) *system.status = static_cast<int32_t>(status_[lane]);
      if (system.factors == nullptr) return;
      unrolled<0, kSize>([&](int i) {
        if (system.pivots != nullptr) system.pivots[i] = static_cast<int32_t>(pivots_[i][lane]) + 1;
        unrolled<0, kSize>([&](int j) { system.factors[i * kSize + j] = rows_[i][j][lane]; });
      });
    });
  }

  /// The right-hand sides have the shape and the strides of `b`.
  void solve(const Dense<T>& b) const {
    for (int64_t column = 0; column < b.columns; ++column) {
      std::array<Lanes, kSize> y;
      unrolled<0, kSize>([&](int i) { y[i] = load(&TinySystem<T>::b, b, i, column); });
      unrolled<0, kSize>([&](auto k) {
        unrolled<k + 1, kSize>([&](int i) { swap_if_pivot(k, i, y[k], y[i]); });
        unrolled<0, k>([&](int j) { y[k] -= rows_[k][j] * y[j]; });
      });
      unrolled<0, kSize>([&](auto done) {
        constexpr int i = kSize - 1 - done;
        unrolled<i + 1, kSize>([&](int j) { y[i] -= rows_[i][j] * y[j]; });
        y[i] /= rows_[i][i];
        unrolled<0, kLanes>([&](int lane) { systems_[lane].x[i * b.columns + column] = y[i][lane]; });
      });
    }
  }

 private:
  using Lanes = typename Vector<T>::Type;

  template <int kFirst, int kEnd, class Body>
  static void unrolled(const Body& body) {
    if constexpr (kFirst < kEnd) {
      body(std::integral_constant<int, kFirst>());
      unrolled<kFirst + 1, kEnd>(body);
    }
  }

  Lanes load(const T* TinySystem<T>::* operand, const Dense<T>& model, int64_t i, int64_t j) const {
    Lanes lanes{};
    unrolled<0, kLanes>(
        [&](int lane) { lanes[lane] = (systems_[lane].*operand)[i * model.row_stride + j * model.column_stride]; });
    return lanes;
  }

  void swap_if_pivot(int k, int i, Lanes& upper, Lanes& lower) const {
    const auto swaps = pivots_[k] == static_cast<T>(i);
    const Lanes old = upper;
    upper = swaps ? lower : upper;
    lower = swaps ? old : lower;
  }

  template <int k>
  void eliminate() {
    const auto size_of = [](Lanes x) { return x < -x ? -x : x; };
    Lanes largest = size_of(rows_[k][k]);
    pivots_[k] = Lanes{} + k;
    unrolled<k + 1, kSize>([&](int i) {
      const Lanes size = size_of(rows_[i][k]);
      pivots_[k] = size > largest ? static_cast<T>(i) : pivots_[k];
      largest = size > largest ? size : largest;
    });
    unrolled<k + 1, kSize>(
        [&](int i) { unrolled<0, kSize>([&](int j) { swap_if_pivot(k, i, rows_[k][j], rows_[i][j]); }); });
    status_ = ((largest == 0) & (status_ == 0)) ? k + 1 : status_;
    const Lanes divisor = largest == 0 ? 1 : rows_[k][k];
    unrolled<k + 1, kSize>([&](int i) {
      rows_[i][k] /= divisor;
      unrolled<k + 1, kSize>([&](int j) { rows_[i][j] -= rows_[i][k] * rows_[k][j]; });
    });
  }

  const Systems& systems_;
  std::array<std::array<Lanes, kSize>, kSize> rows_;
  std::array<Lanes, kSize> pivots_;
  Lanes status_{};
};

}  // namespace astern::kernels::linalg
