// What the factorisations and solvers share. The functions with short names check nothing and never throw for a
// matrix's values, so derivatives can use them.
#pragma once

#include <string_view>
#include <vector>

#include "core/check.h"
#include "core/matrix_routine.h"
#include "engine/differentiable.h"
#include "ops/common/prelude.h"

namespace astern::ops {

using Routine = MatrixRoutine::Kind;

/// These throw, naming `op`, unless `a` is a batch of floating-point matrices, or of square ones.
void check_matrix_batch(std::string_view op, const Tensor& a);
void check_square(std::string_view op, const Tensor& a);
/// Throws unless `a x = b`, or `x a = b` if not `left`, is a system with a square `a`.
void check_system(std::string_view op, const Tensor& a, const Tensor& b, bool left);

inline IntArrayRef batch_of(const Tensor& a) { return a.sizes().slice(0, a.dim() - 2); }
/// A view of `a` with that batch.
Tensor with_batch(const Tensor& a, IntArrayRef batch);
/// Whether `b` holds vectors for the matrices `a`, by NumPy's rule.
bool holds_vectors(const Tensor& b, const Tensor& a);
Tensor identity_like(const Tensor& a);

inline MatrixRoutine routine_for(Routine kind, const Tensor& a) { return {kind, a.dtype(), a.size(-2), a.size(-1)}; }
/// The first `count` results, with no history. The operands' batches broadcast.
std::vector<Tensor> run_routine(const MatrixRoutine& routine, TensorList operands, size_t count,
                                optional<double> number = nullopt);
/// A routine's status, with the shape of the batch.
inline Tensor status_in(const std::vector<Tensor>& results) { return results[1].squeeze({-2, -1}); }
/// Throws unless each status is 0. The message says that the matrix has the `fault`, in which `{}` stands for its
/// status.
void check_status(std::string_view op, const Tensor& status, std::string_view fault);

enum class Triangle : uint8_t { kLower, kUpper, kUnitLower, kUnitUpper };
/// `a^-1 b` and `b a^-1`, for that triangle of `a`.
Tensor divide_left(const Tensor& a, Triangle triangle, const Tensor& b);
Tensor divide_right(const Tensor& b, const Tensor& a, Triangle triangle);
Tensor invert(const Tensor& a);

/// An LU factorisation as LAPACK packs it. The pivots are columns.
struct Lu {
  /// For each row of the factors, the row of the matrix that it came from: `[..., rows, 1]`.
  Tensor row_order() const;
  /// `P b`.
  Tensor unpivot(const Tensor& b) const;
  /// `a^-1 b`, or `a'^-1 b` if `transposes`.
  Tensor solve(const Tensor& b, bool transposes) const;

  Tensor factors, pivots;
};

}  // namespace astern::ops
