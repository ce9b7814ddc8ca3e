// Gaussian elimination and its kin, in place. Each halves its matrix until the pieces are small, so that nearly all the
// work is matrix products. What is changed has dense rows.
#pragma once

#include "kernels/linalg/dense.h"

namespace astern::kernels::linalg {

struct Triangle {
  bool is_upper;
  bool has_unit_diagonal;
};

/// The functions that return a number give a status; see core/matrix_routine.h. `T` is float or double.
template <class T>
class Eliminator {
 public:
  explicit Eliminator(const Machine<T>& machine) : machine_(machine) {}

  /// Replaces `b` by the solution of `a x = b`.
  void solve(const Dense<T>& a, Triangle triangle, const Dense<T>& b) const;
  /// Replaces the upper triangle by Cholesky's factor, and spoils the rest.
  int32_t cholesky(const Dense<T>& a) const;
  int32_t lu(const Dense<T>& a, int32_t* pivots) const;

 private:
  void subtract_upper_square(const Dense<T>& c, const Dense<T>& u) const;
  int32_t factor_columns(const Dense<T>& whole, int64_t first, int64_t count, int32_t* pivots, T* room) const;
  int32_t factor_panel(const Dense<T>& whole, int64_t first, int64_t count, int32_t* pivots, T* room) const;

  const Machine<T>& machine_;
};

}  // namespace astern::kernels::linalg
