#include "kernels/linalg/elimination.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/allocator.h"
#include "kernels/divide_up.h"

namespace astern::kernels::linalg {
namespace {

constexpr int64_t kSmall = 16;  // The size from which plain loops take over.
constexpr int64_t kPanel = 8;   // The same, for the columns of an LU factorisation.

int64_t half_of(int64_t size, int64_t unit) { return divide_up(size / 2, unit) * unit; }

// Substitutes in `kWidth` columns from `left`, whose sums stay in registers.
template <int kWidth, class T>
void substitute(const Dense<T>& a, Triangle triangle, const Dense<T>& b, int64_t left) {
  for (int64_t done = 0; done < a.rows; ++done) {
    const int64_t i = triangle.is_upper ? a.rows - 1 - done : done, first = triangle.is_upper ? i + 1 : 0;
    T* row = &b(i, left);
    std::array<T, kWidth> sums;
    std::copy_n(row, kWidth, sums.begin());
    for (int64_t k = first; k < first + done; ++k) {
      const T factor = a(i, k), *known = &b(k, left);
#pragma GCC unroll 16
      for (int j = 0; j < kWidth; ++j) sums[j] -= factor * known[j];
    }
    const T divisor = triangle.has_unit_diagonal ? 1 : a(i, i);
#pragma GCC unroll 16
    for (int j = 0; j < kWidth; ++j) row[j] = sums[j] / divisor;
  }
}

template <class T>
int32_t small_cholesky(const Dense<T>& a) {
  for (int64_t k = 0; k < a.rows; ++k) {
    if (!(a(k, k) > 0)) return static_cast<int32_t>(k + 1);
    const T root = a(k, k) = std::sqrt(a(k, k));
    for (int64_t j = k + 1; j < a.rows; ++j) a(k, j) /= root;
    for (int64_t i = k + 1; i < a.rows; ++i) {
      for (int64_t j = i; j < a.rows; ++j) a(i, j) -= a(k, i) * a(k, j);
    }
  }
  return 0;
}

// `to -= factor * from`, in fixed runs that the compiler turns into vectors.
template <class T>
void subtract_multiple(T* __restrict to, T factor, const T* __restrict from, int64_t count) {
  constexpr int kRun = 8;
  int64_t i = 0;
  for (; i + kRun <= count; i += kRun) {
#pragma GCC unroll 8
    for (int j = 0; j < kRun; ++j) to[i + j] -= factor * from[i + j];
  }
  for (; i < count; ++i) to[i] -= factor * from[i];
}

}  // namespace

template <class T>
void Eliminator<T>::solve(const Dense<T>& a, Triangle triangle, const Dense<T>& b) const {
  constexpr int kWidth = 128 / sizeof(T) / 2;
  if (a.rows <= kSmall) {
    const int64_t runs = b.columns / kWidth;
    machine_.share(runs, static_cast<double>(a.rows * a.rows * kWidth) / 4, [&](int64_t first, int64_t end) {
      for (int64_t run = first; run < end; ++run) substitute<kWidth>(a, triangle, b, run * kWidth);
    });
    for (int64_t left = runs * kWidth; left < b.columns; ++left) substitute<1>(a, triangle, b, left);
    return;
  }
  const int64_t size = half_of(a.rows, kSmall), rest = a.rows - size;
  const int64_t first = triangle.is_upper ? rest : 0, second = triangle.is_upper ? 0 : size;
  solve(a.block(first, size, first, size), triangle, b.some_rows(first, size));
  machine_.add_product(b.some_rows(second, rest), -1, a.block(second, rest, first, size), b.some_rows(first, size));
  solve(a.block(second, rest, second, rest), triangle, b.some_rows(second, rest));
}

// Takes `u' u` from the upper triangle of `c`, and from a little of the rest.
template <class T>
void Eliminator<T>::subtract_upper_square(const Dense<T>& c, const Dense<T>& u) const {
  if (c.rows <= 8 * kSmall) return machine_.add_product(c, -1, u.transposed(), u);
  const int64_t size = half_of(c.rows, 2 * kSmall), rest = c.rows - size;
  const Dense<T> left = u.some_columns(0, size), right = u.some_columns(size, rest);
  subtract_upper_square(c.block(0, size, 0, size), left);
  machine_.add_product(c.block(0, size, size, rest), -1, left.transposed(), right);
  subtract_upper_square(c.block(size, rest, size, rest), right);
}

template <class T>
int32_t Eliminator<T>::cholesky(const Dense<T>& a) const {
  if (a.rows <= kSmall) return small_cholesky(a);
  const int64_t size = half_of(a.rows, kSmall), rest = a.rows - size;
  const Dense<T> head = a.block(0, size, 0, size), side = a.block(0, size, size, rest),
                 tail = a.block(size, rest, size, rest);
  if (const int32_t status = cholesky(head)) return status;
  solve(head.transposed(), {.is_upper = false, .has_unit_diagonal = false}, side);
  subtract_upper_square(tail, side);
  const int32_t status = cholesky(tail);
  return status == 0 ? 0 : status + static_cast<int32_t>(size);
}

// The panel is copied to `room`, where its columns are dense. Pivots swap whole rows at once.
template <class T>
int32_t Eliminator<T>::factor_panel(const Dense<T>& whole, int64_t first, int64_t count, int32_t* pivots,
                                    T* room) const {
  const int64_t height = whole.rows - first;
  const Dense<T> place = whole.block(first, height, first, count),
                 panel = Dense<T>::packed(room, count, height).transposed();
  machine_.copy(place, panel);
  int32_t status = 0;
  for (int64_t k = 0; k < count; ++k) {
    T* column = &panel(0, k);
    int64_t best = k;
    T largest = std::abs(column[k]);
    for (int64_t i = k + 1; i < height; ++i) {
      if (std::abs(column[i]) > largest) [[unlikely]]
        largest = std::abs(column[best = i]);
    }
    pivots[first + k] = static_cast<int32_t>(first + best + 1);
    if (largest == 0) {
      if (status == 0) status = static_cast<int32_t>(first + k + 1);
      continue;
    }
    if (best != k) {
      std::swap_ranges(&whole(first + k, 0), &whole(first + k, 0) + whole.columns, &whole(first + best, 0));
      for (int64_t j = 0; j < count; ++j) std::swap(panel(k, j), panel(best, j));
    }
    const T pivot = column[k];
    for (int64_t i = k + 1; i < height; ++i) column[i] /= pivot;
    for (int64_t j = k + 1; j < count; ++j)
      subtract_multiple(&panel(k, j) + 1, panel(k, j), column + k + 1, height - k - 1);
  }
  machine_.copy(panel, place);
  return status;
}

template <class T>
int32_t Eliminator<T>::factor_columns(const Dense<T>& whole, int64_t first, int64_t count, int32_t* pivots,
                                      T* room) const {
  if (count <= kPanel) return factor_panel(whole, first, count, pivots, room);
  const int64_t size = half_of(count, kPanel), rest = count - size, next = first + size, below = whole.rows - next;
  const int32_t status = factor_columns(whole, first, size, pivots, room);
  const Dense<T> side = whole.block(first, size, next, rest);
  solve(whole.block(first, size, first, size), {.is_upper = false, .has_unit_diagonal = true}, side);
  machine_.add_product(whole.block(next, below, next, rest), -1, whole.block(next, below, first, size), side);
  const int32_t later = factor_columns(whole, next, rest, pivots, room);
  return status != 0 ? status : later;
}

template <class T>
int32_t Eliminator<T>::lu(const Dense<T>& a, int32_t* pivots) const {
  const int64_t size = std::min(a.rows, a.columns);
  std::array<T, kSmall * kPanel> small_room;
  const memory::Block room(a.rows > kSmall ? a.rows * kPanel * static_cast<int64_t>(sizeof(T)) : 0);
  const int32_t status =
      factor_columns(a, 0, size, pivots, a.rows > kSmall ? static_cast<T*>(room.data()) : small_room.data());
  if (a.columns > size)
    solve(a.some_columns(0, size), {.is_upper = false, .has_unit_diagonal = true},
          a.some_columns(size, a.columns - size));
  return status;
}

template class Eliminator<float>;
template class Eliminator<double>;

}  // namespace astern::kernels::linalg
