// Scaling and squaring: the matrix is halved until its norm is at most 1, where Taylor's series has converged within
// `kTerms`. Paterson and Stockmeyer's scheme sums that as a polynomial in the fourth power.
#include "kernels/linalg/exponential.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "core/allocator.h"

namespace astern::kernels::linalg {
namespace {

constexpr int kStep = 4;

template <class T>
double row_norm(const Dense<T>& a) {
  double norm = 0;
  for (int64_t i = 0; i < a.rows; ++i) {
    double sum = 0;
    for (int64_t j = 0; j < a.columns; ++j) sum += std::abs(a(i, j));
    if (!std::isfinite(sum)) return sum;
    norm = std::max(norm, sum);
  }
  return norm;
}

constexpr auto kCoefficients = [] {
  std::array<double, 20> all{1};
  for (size_t k = 1; k < all.size(); ++k) all[k] = all[k - 1] / static_cast<double>(k);
  return all;
}();

}  // namespace

template <class T>
void exponential(const Machine<T>& machine, const Dense<T>& a, T* result) {
  constexpr int kTerms = sizeof(T) == sizeof(float) ? 12 : 20;
  const int64_t n = a.rows, count = n * n;
  const double norm = row_norm(a);
  if (!std::isfinite(norm)) return void(std::fill_n(result, count, std::numeric_limits<T>::quiet_NaN()));
  const int halvings = norm > 1 ? std::ilogb(norm) + 1 : 0;

  const memory::Block room((kStep + 1) * count * static_cast<int64_t>(sizeof(T)));
  const auto power = [&](int k) { return static_cast<T*>(room.data()) + (k - 1) * count; };
  const auto add_product = [&](T* c, T* left, T* right) {
    machine.add_product(Dense<T>::packed(c, n, n), 1, Dense<T>::packed(left, n, n), Dense<T>::packed(right, n, n));
  };
  machine.copy(a, Dense<T>::packed(power(1), n, n));
  const double scale = std::ldexp(1.0, -halvings);
  std::transform(power(1), power(2), power(1), [&](T element) { return static_cast<T>(element * scale); });
  std::fill_n(power(2), (kStep - 1) * count, 0);
  for (int k = 2; k <= kStep; ++k) add_product(power(k), power(k - 1), power(1));

  T *sum = result, *next = power(kStep + 1);
  for (int first = kTerms - kStep; first >= 0; first -= kStep) {
    const auto coefficient = [&](int k) { return static_cast<T>(kCoefficients[first + k]); };
    for (int64_t i = 0; i < count; ++i)
      next[i] = coefficient(3) * power(3)[i] + coefficient(2) * power(2)[i] + coefficient(1) * power(1)[i];
    for (int64_t i = 0; i < n; ++i) next[i * (n + 1)] += coefficient(0);
    if (first + kStep < kTerms) add_product(next, sum, power(kStep));
    std::swap(sum, next);
  }
  for (int i = 0; i < halvings; ++i) {
    std::fill_n(next, count, 0);
    add_product(next, sum, sum);
    std::swap(sum, next);
  }
  if (sum != result) std::copy_n(sum, count, result);
}

template void exponential(const Machine<float>&, const Dense<float>&, float*);
template void exponential(const Machine<double>&, const Dense<double>&, double*);

}  // namespace astern::kernels::linalg
