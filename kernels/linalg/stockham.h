// The passes of a fast Fourier transform. `Lanes` is a vector of `T`s, with one lane for each line.
#pragma once

#include <complex>
#include <cstdint>
#include <utility>

namespace astern::kernels::linalg {

/// One complex number of each line.
template <class T, int kBytes>
struct Term {
  using Lanes [[gnu::vector_size(kBytes)]] = T;

  Term operator+(const Term& other) const { return {real + other.real, imag + other.imag}; }
  Term operator-(const Term& other) const { return {real - other.real, imag - other.imag}; }
  Term operator*(T factor) const { return {real * factor, imag * factor}; }
  Term operator*(std::complex<T> w) const {
    return {real * w.real() - imag * w.imag(), real * w.imag() + imag * w.real()};
  }
  Term times_i() const { return {-imag, real}; }
  Term conjugate() const { return {real, -imag}; }

  Lanes real, imag;
};

/// The powers of a root of unity, as every `step`th entry of a table.
template <class T>
struct Roots {
  std::complex<T> operator[](int64_t power) const { return table[power * step]; }

  const std::complex<T>* table;
  int64_t count, step;
};

/// Splits each of `count` interleaved transforms into `radix` shorter ones. `kRadix` is that radix, or 0 for any odd
/// one.
template <int64_t kRadix, class Term, class T>
void split(const Term* __restrict from, Term* __restrict to, Roots<T> roots, int64_t count, int64_t any_radix) {
  const int64_t radix = kRadix != 0 ? kRadix : any_radix, part = roots.count / radix;
  for (int64_t first = 0; first < part; first += count) {
    for (int64_t i = 0; i < count; ++i) {
      const auto given = [&](int64_t k) -> const Term& { return from[first + i + k * part]; };
      const auto put = [&](int64_t k, const Term& sum) {
        to[first * radix + k * count + i] = k == 0 || first == 0 ? sum : sum * roots[first * k];
      };
      if constexpr (kRadix == 2) {
        put(0, given(0) + given(1));
        put(1, given(0) - given(1));
      } else if constexpr (kRadix == 4) {
        const Term even = given(0) + given(2), odd = given(1) + given(3), apart = given(0) - given(2);
        const Term turned = (given(1) - given(3)).times_i() * roots[part].imag();
        put(0, even + odd);
        put(1, apart + turned);
        put(2, even - odd);
        put(3, apart - turned);
      } else {  // Terms `k` and `radix - k` have conjugate factors.
        Term total = given(0);
#pragma GCC unroll 3
        for (int64_t k = 1; k <= radix / 2; ++k) {
          Term cosines = given(0), sines{};
          int64_t power = 0;
#pragma GCC unroll 3
          for (int64_t j = 1; j <= radix / 2; ++j) {
            power += power + k < radix ? k : k - radix;
            const std::complex<T> w = roots[power * part];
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

/// Transforms `terms`. The two buffers may change places.
template <class Term, class T>
void stockham(Term*& terms, Term*& spare, Roots<T> roots) {
  for (int64_t count = 1, radix = 0; count < roots.count; count *= radix) {
    const int64_t length = roots.count / count;
    radix = length % 4 == 0 ? 4 : 2;
    while (length % radix != 0) ++radix;
    switch (radix) {
      case 2: split<2>(terms, spare, roots, count, radix); break;
      case 3: split<3>(terms, spare, roots, count, radix); break;
      case 4: split<4>(terms, spare, roots, count, radix); break;
      case 5: split<5>(terms, spare, roots, count, radix); break;
      case 7: split<7>(terms, spare, roots, count, radix); break;
      default: split<0>(terms, spare, roots, count, radix);
    }
    std::swap(terms, spare);
  }
}

}  // namespace astern::kernels::linalg
