#include "kernels/linalg/fourier.h"

#include <algorithm>
#include <numbers>

namespace astern::kernels::linalg {
namespace {

// One complex number of each line.
template <class T>
struct Term {
  using Lanes = typename Vector<T>::Type;

  Term operator+(const Term& other) const { return {real + other.real, imag + other.imag}; }
  Term operator-(const Term& other) const { return {real - other.real, imag - other.imag}; }
  Term operator*(T factor) const { return {real * factor, imag * factor}; }
  Term operator*(std::complex<T> w) const {
    return {real * w.real() - imag * w.imag(), real * w.imag() + imag * w.real()};
  }
  Term times_i() const { return {-imag, real}; }

  Lanes real, imag;
};

// Splits each of `count` interleaved transforms into `radix` shorter ones. `kRadix` is that radix, or 0 for any odd
// one.
template <int64_t kRadix, class T>
void split(const Term<T>* from, Term<T>* to, ArrayRef<std::complex<T>> roots, int64_t count, int64_t any_radix) {
  const int64_t radix = kRadix != 0 ? kRadix : any_radix, part = std::ssize(roots) / radix;
  for (int64_t first = 0; first < part; first += count) {
    for (int64_t i = 0; i < count; ++i) {
      const auto given = [&](int64_t k) { return from[first + i + k * part]; };
      const auto put = [&](int64_t k, const Term<T>& sum) {
        to[first * radix + k * count + i] = k == 0 || first == 0 ? sum : sum * roots[first * k];
      };
      if constexpr (kRadix == 2) {
        put(0, given(0) + given(1));
        put(1, given(0) - given(1));
      } else if constexpr (kRadix == 4) {
        const Term<T> even = given(0) + given(2), odd = given(1) + given(3), apart = given(0) - given(2);
        const Term<T> turned = (given(1) - given(3)).times_i() * roots[part].imag();
        put(0, even + odd);
        put(1, apart + turned);
        put(2, even - odd);
        put(3, apart - turned);
      } else {  // Terms `k` and `radix - k` have conjugate factors.
        Term<T> total = given(0);
#pragma GCC unroll 3
        for (int64_t k = 1; k <= radix / 2; ++k) {
          Term<T> cosines = given(0), sines{};
#pragma GCC unroll 3
          for (int64_t j = 1; j <= radix / 2; ++j) {
            const std::complex<T> w = roots[j * k % radix * part];
            cosines = cosines + (given(j) + given(radix - j)) * w.real();
            sines = sines + (given(j) - given(radix - j)) * w.imag();
          }
          total = total + (given(k) + given(radix - k));
          put(k, cosines + sines.times_i());
          put(radix - k, cosines - sines.times_i());
        }
        put(0, total);
      }
    }
  }
}

// Returns whichever of the two buffers ends with the result.
template <class T>
Term<T>* transform(Term<T>* terms, Term<T>* spare, ArrayRef<std::complex<T>> roots) {
  constexpr std::array kUnrolled{split<2, T>, split<3, T>, split<4, T>, split<5, T>, split<0, T>, split<7, T>};
  for (int64_t count = 1, radix = 0; count < std::ssize(roots); count *= radix) {
    const int64_t length = std::ssize(roots) / count;
    radix = length % 4 == 0 ? 4 : 2;
    while (length % radix != 0) ++radix;
    (radix < 2 + std::ssize(kUnrolled) ? kUnrolled[radix - 2] : split<0, T>)(terms, spare, roots, count, radix);
    std::swap(terms, spare);
  }
  return terms;
}

}  // namespace

template <class T>
Fourier<T>::Fourier(const MatrixRoutine& routine)
    : routine_(routine), roots_(routine.r), scratch_(2 * routine.r * static_cast<int64_t>(sizeof(Term<T>))) {
  const int64_t n = routine.r;
  const double step = (routine.is_inverse ? 2 : -2) * std::numbers::pi / static_cast<double>(n);
  for (int64_t k = 0; k < n; ++k)
    roots_[k] = 2 * k <= n ? std::complex<T>(std::polar(1.0, step * static_cast<double>(k))) : std::conj(roots_[n - k]);
}

template <class T>
[[gnu::flatten]] void Fourier<T>::operator()(const Lines& lines, const Dense<T>& model) const {
  using Lanes = typename Vector<T>::Type;
  const auto load = [&]<size_t... kLane>(int64_t offset, std::index_sequence<kLane...>) {
    return Lanes{lines[kLane].from[offset]...};
  };
  constexpr std::make_index_sequence<kLanes> kAll;
  auto* terms = static_cast<Term<T>*>(static_cast<void*>(scratch_.data()));
  for (int64_t i = 0; i < model.rows; ++i) {
    terms[i].real = load(i * model.row_stride, kAll);
    terms[i].imag = model.columns == 2 ? load(i * model.row_stride + model.column_stride, kAll) : Lanes{};
  }
  std::fill(terms + model.rows, terms + routine_.r, Term<T>{});

  const Term<T>* sums = transform<T>(terms, terms + routine_.r, roots_);
  const MatrixRoutine::Shape shape = routine_.results()[0];
  for (int64_t i = 0; i < shape.rows; ++i) {
    const Term<T> sum = sums[i];
#pragma GCC unroll 4
    for (size_t lane = 0; lane < kLanes; ++lane) {
      lines[lane].to[i * shape.columns] = sum.real[lane];
      if (shape.columns == 2) lines[lane].to[2 * i + 1] = sum.imag[lane];
    }
  }
}

template class Fourier<float>;
template class Fourier<double>;

}  // namespace astern::kernels::linalg
