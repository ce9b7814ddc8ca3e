#include "core/matrix_routine.h"

#include <algorithm>

namespace astern {

using enum MatrixRoutine::Kind;

std::string_view MatrixRoutine::name() const {
  constexpr std::array kNames{"cholesky", "lu", "solve", "solve_triangular", "row_order", "exponential",
                              "fourier",  "qr", "eigh",  "least_squares",    "svd"};
  return kNames[static_cast<size_t>(kind)];
}

SmallVector<MatrixRoutine::Shape, 3> MatrixRoutine::operands() const {
  if (kind == kRowOrder) return {{m, 1, kInt32}};
  if (kind == kSolve || kind == kSolveTriangular) return {{m, n, dtype}, {m, r, dtype}};
  const Shape number{1, 1, kFloat64};
  if (kind == kLeastSquares) return {{m, n, dtype}, {m, r, dtype}, number};
  if (kind == kFourier) return {{m, n, dtype}, number};
  return {{m, n, dtype}};
}

SmallVector<MatrixRoutine::Shape, 4> MatrixRoutine::results() const {
  const int64_t k = std::min(m, n);
  const Shape whole{m, n, dtype}, solution{m, r, dtype}, values{k, 1, dtype}, status{1, 1, kInt32},
      pivots{k, 1, kInt32};
  switch (kind) {
    case kCholesky: return {whole, status};
    case kLu: return {whole, status, pivots};
    case kSolve: return {solution, status, whole, pivots};
    case kSolveTriangular: return {solution};
    case kRowOrder: return {{n, 1, kInt64}};
    case kExponential: return {whole};
    case kFourier: return {n == 1 ? Shape{r / 2 + 1, 2, dtype} : Shape{r, is_full ? 2 : 1, dtype}};
    case kQr: return {{is_full ? m : k, n, dtype}, {is_full ? m : k, m, dtype}};
    case kLeastSquares: return {{n, r, dtype}, status, {1, 1, kInt64}};
    default: break;
  }
  if (!has_vectors) return {values, status};
  if (kind == kEigh) return {values, status, whole};
  return {values, status, {m, is_full ? m : k, dtype}, {is_full ? n : k, n, dtype}};
}

}  // namespace astern
