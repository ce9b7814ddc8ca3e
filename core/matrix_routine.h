// The primitive behind factorisations, solvers and Fourier transforms. It works on each matrix of a batch, on the host.
//
// Every operand and result has two dimensions after those of the batch, so a vector is a column. The first operand is
// `A` of `[m, n]`, and `k` is the lesser of those. The solvers also take `B` of `[m, r]`. Two routines end with
// a float64 number, which is the same for the whole batch.
//
// | Routine          | Results               | Notes                                                              |
// | kCholesky        | U, status             | A = U'U; only the upper triangle is read                           |
// | kLu              | LU, status, pivots    | As LAPACK packs them, with k int32 pivots that count from 1        |
// | kSolve           | X, status, LU, pivots |                                                                    |
// | kSolveTriangular | X                     |                                                                    |
// | kRowOrder        | n int64 positions     | A is m int32 pivots; row i of LU was row order[i] of n             |
// | kExponential     | exp(A)                |                                                                    |
// | kFourier         | Terms                 | See below                                                          |
// | kQr              | R, Q'                 | Q has m columns if `is_full`, and otherwise k                      |
// | kEigh            | values, status, V'    | Only the lower triangle is read; V needs `has_vectors`             |
// | kLeastSquares    | X, status, int64 rank | By pivoted QR. The number is the least reciprocal condition number |
// | kSvd             | values, status, U, V' | With vectors only if `has_vectors`; square if `is_full`            |
//
// For a Fourier transform of length `r`, the columns of `A` are the real and perhaps the imaginary part of its first
// `m` terms, and the others are zero. A real `A` gives the first `r / 2 + 1` terms. A complex one gives all `r` if
// `is_full`, and otherwise their real parts. With `is_hermitian`, the terms' conjugates stand in the other half. The
// number multiplies the result. The time grows with the prime factors of `r`.
//
// A status is one int32. It is 0, or else the position from 1 of the pivot that failed, or 1 if a decomposition met a
// value that is not finite or did not converge.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "astern/core/dtype.h"
#include "core/small_vector.h"

namespace astern {

struct MatrixRoutine {
  enum class Kind : uint8_t {
    kCholesky,
    kLu,
    kSolve,
    kSolveTriangular,
    kRowOrder,
    kExponential,
    kFourier,
    kQr,
    kEigh,
    kLeastSquares,
    kSvd
  };
  struct Shape {
    int64_t rows, columns;
    Dtype dtype;
  };

  std::string_view name() const;
  SmallVector<Shape, 3> operands() const;
  SmallVector<Shape, 4> results() const;

  Kind kind;
  Dtype dtype;  // Float32 or float64.
  int64_t m, n;
  int64_t r = 0;
  bool is_upper = false, has_unit_diagonal = false;  // Of a triangular A.
  bool has_vectors = false, is_full = false;
  bool is_inverse = false;  // Of a Fourier transform: its exponents are positive.
  bool is_hermitian = false;

  bool operator==(const MatrixRoutine&) const = default;
};

}  // namespace astern
