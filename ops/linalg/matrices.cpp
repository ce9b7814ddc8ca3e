#include "ops/linalg/matrices.h"

#include <limits>

#include "astern/engine/modes.h"
#include "dispatch/prim.h"
#include "dispatch/tape.h"
#include "ops/common/promotion.h"
#include "ops/common/shapes.h"
#include "ops/indexing/gather_scatter.h"

namespace astern::ops {

void check_matrix_batch(std::string_view op, const Tensor& a) {
  check_wide_floating(op, a);
  if (a.dim() < 2) fail("{}: expected a matrix or a batch of them, but got shape {}", op, a.sizes());
  if (std::max(a.size(-2), a.size(-1)) > std::numeric_limits<int32_t>::max() / 8)
    fail("{}: a side of shape {} is too long", op, a.sizes());
}

void check_square(std::string_view op, const Tensor& a) {
  check_matrix_batch(op, a);
  if (a.size(-2) != a.size(-1)) fail("{}: the matrices must be square, but the shape is {}", op, a.sizes());
}

void check_system(std::string_view op, const Tensor& a, const Tensor& b, bool left) {
  check_square(op, a);
  check_matrix_batch(op, b);
  if (a.dtype() != b.dtype())
    fail("{}: cannot solve {} matrices for {} ones. Convert with to()", op, a.dtype(), b.dtype());
  if (a.device() != b.device())
    fail("{}: the operands are on {} and {}; move one with to()", op, a.device(), b.device());
  if (b.size(left ? -2 : -1) != a.size(-1))
    fail("{}: cannot solve {} with A of shape {} and B of shape {}", op, left ? "A X = B" : "X A = B", a.sizes(),
         b.sizes());
  broadcast_sizes(batch_of(a), batch_of(b), op);
}

Tensor with_batch(const Tensor& a, IntArrayRef batch) {
  if (batch_of(a) == batch) return a;
  Dims sizes = batch;
  sizes.append({a.size(-2), a.size(-1)});
  return a.expand(sizes);
}

bool holds_vectors(const Tensor& b, const Tensor& a) {
  return b.dim() == 1 || b.sizes() == a.sizes().slice(0, a.dim() - 1);
}

Tensor identity_like(const Tensor& a) { return eye(a.size(-2), a.size(-1), a.options()); }

std::vector<Tensor> run_routine(const MatrixRoutine& routine, TensorList operands, size_t count,
                                optional<double> number) {
  const NoGradGuard no_grad;
  const Dims batch = broadcast_sizes(batch_of(operands.front()), batch_of(operands.back()), routine.name());
  SmallVector<const Array*, 3> arrays;
  for (const Tensor& operand : operands) arrays.push_back(&array_of(operand));
  const Array last = number ? Array::number(*number) : Array();
  if (number) arrays.push_back(&last);
  std::vector<Tensor> results;
  for (Array& result : prim::matrix_routine(routine, batch, arrays, count)) results.push_back(wrap(std::move(result)));
  return results;
}

void check_status(std::string_view op, const Tensor& status, std::string_view fault) {
  if (passes_check(status == 0)) return;
  const Tensor all = status.cpu().flatten();
  int64_t first = (all != 0).to(kInt32).argmax().item<int64_t>();
  const std::string cause = fmt::format(fmt::runtime(fault), all[first].item<int64_t>());
  if (status.dim() == 0) fail("{}: the matrix {}", op, cause);
  Dims place(status.dim());
  for (int64_t d = status.dim(); d-- > 0; first /= status.size(d)) place[d] = first % status.size(d);
  fail("{}: the matrix at {} of the batch {}", op, place, cause);
}

namespace {

bool is_upper(Triangle triangle) { return triangle == Triangle::kUpper || triangle == Triangle::kUnitUpper; }
bool is_unit(Triangle triangle) { return triangle >= Triangle::kUnitLower; }
Triangle transposed(Triangle triangle) { return static_cast<Triangle>(static_cast<int>(triangle) ^ 1); }

}  // namespace

Tensor divide_left(const Tensor& a, Triangle triangle, const Tensor& b) {
  constexpr auto gradients = [](TensorList grads, Wanted wanted, const Tensor& a, const Tensor& x, Triangle triangle) {
    std::vector all{Tensor(), divide_left(a.mT(), transposed(triangle), grads[0])};
    if (!wanted[0]) return all;
    const Tensor whole = matmul(-all[1], x.mT());
    const int64_t skipped = is_unit(triangle) ? 1 : 0;
    all[0] = is_upper(triangle) ? whole.triu(skipped) : whole.tril(-skipped);
    return all;
  };
  MatrixRoutine routine = routine_for(Routine::kSolveTriangular, a);
  routine.r = b.size(-1);
  routine.is_upper = is_upper(triangle);
  routine.has_unit_diagonal = is_unit(triangle);
  return differentiable("LinalgSolveTriangularBackward0", array_of(run_routine(routine, {a, b}, 1)[0]),
                        wrt_all<"triangle">({&a, &b}, gradients, a, save_result, triangle));
}

Tensor divide_right(const Tensor& b, const Tensor& a, Triangle triangle) {
  return divide_left(a.mT(), transposed(triangle), b.mT()).mT();
}

Tensor Lu::row_order() const {
  if (pivots.size(-2) == 0)
    return with_batch(arange(factors.size(-2), factors.device()).unsqueeze(1), batch_of(pivots));
  return run_routine({Routine::kRowOrder, factors.dtype(), pivots.size(-2), factors.size(-2)}, pivots, 1)[0];
}

Tensor Lu::unpivot(const Tensor& b) const {
  const dispatch::Tape::Stretch in_range(dispatch::Tape::Stretch::kInRange);
  return b.new_zeros(b.sizes()).scatter_(-2, row_order().expand_as(b), b);
}

Tensor Lu::solve(const Tensor& b, bool transposes) const {
  if (transposes)
    return unpivot(divide_left(factors.mT(), Triangle::kUnitUpper, divide_left(factors.mT(), Triangle::kLower, b)));
  const dispatch::Tape::Stretch in_range(dispatch::Tape::Stretch::kInRange);
  const Tensor whole = with_batch(b, broadcast_sizes(batch_of(factors), batch_of(b), "lu_solve"));
  return divide_left(factors, Triangle::kUpper,
                     divide_left(factors, Triangle::kUnitLower, whole.gather(-2, row_order().expand_as(whole))));
}

}  // namespace astern::ops
