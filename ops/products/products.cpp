#include <utility>

#include "dispatch/prim.h"
#include "ops/common/autocast.h"
#include "ops/common/elementwise.h"
#include "ops/common/shapes.h"
#include "ops/complex/on_complex.h"
#include "ops/reductions/reduction.h"

namespace astern {

using namespace ops;

namespace {

void check_dtypes(std::string_view op, const Tensor& a, const Tensor& b) {
  check_same_dtype(op, a, b);
  if (a.dtype() == kBool) fail("{}: cannot multiply bools. Convert them with to()", op);
}

// Throws unless `a` and `b`, of any rank, can be multiplied under the rules of `matmul`.
void check_product(std::string_view op, const Tensor& a, const Tensor& b) {
  check_dtypes(op, a, b);
  if (a.dim() == 0 || b.dim() == 0) {
    fail("{}: cannot multiply {} by {}: one has no dimensions. Use mul to scale", op, a.sizes(), b.sizes());
  }
  const int64_t inner = b.size(b.dim() == 1 ? 0 : -2);
  if (a.size(-1) != inner) {
    fail("{}: cannot multiply {} by {}: {} != {}. Did you mean to transpose one of them?", op, a.sizes(), b.sizes(),
         a.size(-1), inner);
  }
  check_read(op, std::max(a.numel(), b.numel()));
}

// The shape of the product of `x` and a matrix with `columns` columns.
Dims product_sizes(const Tensor& x, int64_t columns) {
  Dims sizes = x.sizes();
  sizes.back() = columns;
  return sizes;
}

// Checks operands that must have these ranks, and returns the sizes of their product.
Dims checked_sizes(std::string_view op, const Tensor& a, int64_t a_rank, const Tensor& b, int64_t b_rank) {
  const Array& left = array_of(a, op);
  const Array& right = array_of(b, op);
  if (left.dim() != a_rank || right.dim() != b_rank) {
    fail("{}: expected {} and {} dimensions, but got shapes {} and {}. Use matmul for other ranks", op, a_rank, b_rank,
         left.sizes(), right.sizes());
  }
  check_product(op, a, b);
  if (a_rank == 3 && left.sizes()[0] != right.sizes()[0]) {
    fail("{}: the batch sizes of {} and {} differ. Use matmul to broadcast", op, left.sizes(), right.sizes());
  }
  if (b_rank == 1) return left.sizes().slice(0, a_rank - 1);
  Dims sizes = product_sizes(a, b.size(-1));
  checked_numel(sizes, op);
  return sizes;
}

Array unchecked_product(const Array& a, const Array& b) {
  if (b.dim() > 1) return prim::matmul(a, b);
  const Array rows = a.dim() == 1 ? a.view(unsqueezed(a.layout(), 0)) : a;
  return reshaped(prim::matmul(rows, b.view(unsqueezed(b.layout(), 1))), a.sizes().slice(0, a.dim() - 1));
}

Array product(std::string_view op, const Tensor& a, int64_t a_rank, const Tensor& b, int64_t b_rank) {
  checked_sizes(op, a, a_rank, b, b_rank);
  return unchecked_product(array_of(a), array_of(b));
}

// `alpha` or `beta` as an operand. It is undefined for 1, which is the usual case and should cost nothing.
Tensor factor(std::string_view op, const Scalar& value, Dtype dtype) {
  if (value.toDouble() == 1) return {};
  if (value.isFloatingPoint() && !isFloatingType(dtype)) fail("{}: cannot scale {} elements by {}", op, dtype, value);
  return number(value);
}

bool is_column_major(const Tensor& x) { return x.stride(-2) == 1 && x.stride(-1) == x.size(-2); }

// The product of `a` and `b`, laid out like the operand whose gradient it is. A transposed weight then gets its
// gradient with no copy.
Tensor gradient_product(const Tensor& a, const Tensor& b, bool column_major) {
  if (column_major) return gradient_product(b.mT(), a.mT(), false).mT();
  return a.dim() == 2 ? mm(a, b) : bmm(a, b);
}

Partial left_partial(const Tensor& a, const Tensor& b, const Tensor& alpha) {
  constexpr auto gradient = [](const Tensor& grad, const Tensor& b, const Tensor& alpha, bool column_major) {
    if (b.dim() > 1) return scaled(gradient_product(grad, b.mT(), column_major), alpha);
    return scaled(column_major ? outer(b, grad).t() : outer(grad, b), alpha);
  };
  return wrt<"column_major">(a, gradient, b, alpha, is_column_major(a));
}

Partial right_partial(const Tensor& a, const Tensor& b, const Tensor& alpha) {
  constexpr auto gradient = [](const Tensor& grad, const Tensor& a, const Tensor& alpha, bool column_major) {
    return scaled(grad.dim() == 1 ? mv(a.t(), grad) : gradient_product(a.mT(), grad, column_major), alpha);
  };
  return wrt<"column_major">(b, gradient, a, alpha, b.dim() > 1 && is_column_major(b));
}

Tensor plain_product(const char* name, Array value, const Tensor& a, const Tensor& b) {
  const Tensor unscaled;
  return differentiable(name, std::move(value), {left_partial(a, b, unscaled), right_partial(a, b, unscaled)});
}

// Computes `beta * x + alpha * a b`, where the product has these sizes.
Tensor added_product(const char* name, std::string_view op, IntArrayRef sizes, const Tensor& x, const Tensor& a,
                     const Tensor& b, const Scalar& beta, const Scalar& alpha) {
  check_dtypes(op, x, a);
  if (!broadcasts_to(x.sizes(), sizes)) fail("{}: cannot add shape {} to a product of shape {}", op, x.sizes(), sizes);
  const Dtype dtype = a.dtype();
  const Tensor x_factor = factor(op, beta, dtype);
  const Tensor product_factor = factor(op, alpha, dtype);
  const bool is_plain = b.dim() > 1 && !x_factor.defined() && !product_factor.defined();
  Array value =
      is_plain ? prim::matmul_add(array_of(a), array_of(b), array_of(x)) : unchecked_product(array_of(a), array_of(b));
  if (!alpha.toBool()) {
    prim::map_into(value, Op::kCopy, dtype, {&array_of(product_factor)});  // A NaN in the product counts for nothing.
  } else if (product_factor.defined()) {
    prim::map_into(value, Op::kMul, dtype, {&value, &array_of(product_factor)});
  }
  if (beta.toBool() && !is_plain) {
    const Array addend =
        x_factor.defined() ? prim::map(Op::kMul, dtype, {&array_of(x), &array_of(x_factor)}) : array_of(x);
    prim::map_into(value, Op::kAdd, dtype, {&value, &addend});
  }
  constexpr auto gradient = [](const Tensor& grad, const Tensor& beta) { return scaled(grad, beta); };
  return differentiable(
      name, std::move(value),
      {wrt(x, gradient, x_factor), left_partial(a, b, product_factor), right_partial(a, b, product_factor)});
}

IntArrayRef all_but_last(const Tensor& x, int64_t count) {
  return x.sizes().slice(0, std::max<int64_t>(x.dim() - count, 0));
}

// A matrix with a row for each vector along the last dimension.
Tensor rows_of(const Tensor& x) { return x.reshape({checked_numel(all_but_last(x, 1), "matmul"), x.size(-1)}); }

Tensor folded_product(const Tensor& batch, const Tensor& other) {
  if (other.dim() == 1) return reshape_temporary(mv(rows_of(batch), other), all_but_last(batch, 1));
  return reshape_temporary(mm(rows_of(batch), other), product_sizes(batch, other.size(1)));
}

// Whether the product of a batch and a single matrix or vector should be folded into one large product. That may need a
// copy of the batch, which pays only if it spares the other operand a gradient for each of the batch's matrices.
bool should_fold(const Tensor& a, const Tensor& b) {
  if (std::max(a.dim(), b.dim()) < 3 || std::min(a.dim(), b.dim()) > 2) return false;
  const bool batch_is_left = a.dim() > b.dim();
  if ((batch_is_left ? b : a).requires_grad()) return true;
  if (a.dim() == 2) return false;
  const Layout& batch = array_of(batch_is_left ? a : b).layout();
  const Layout rows = without_dims(batch, DimSet{1} << (batch.dim() - (batch_is_left ? 1 : 2)));
  for (int64_t d = 1; d < rows.dim(); ++d) {
    if (rows.strides[d - 1] != rows.strides[d] * rows.sizes[d]) return batch.numel() == 0;
  }
  return true;
}

// `x`, broadcast to `batch`, as the three dimensions that `bmm` takes.
Tensor as_batch(const Tensor& x, IntArrayRef batch) {
  Dims sizes = batch;
  sizes.append({x.size(-2), x.size(-1)});
  return x.expand(sizes).reshape({checked_numel(batch, "matmul"), x.size(-2), x.size(-1)});
}

Tensor batched_product(const Tensor& a, const Tensor& b) {
  for (int64_t d = -3; d >= -std::min(a.dim(), b.dim()); --d) {
    if (a.size(d) != b.size(d) && a.size(d) != 1 && b.size(d) != 1) {
      fail("matmul: the batch sizes of {} and {} do not broadcast", a.sizes(), b.sizes());
    }
  }
  if (a.dim() == 3 && b.dim() == 3 && a.size(0) != b.size(0)) {
    if (a.size(0) == 1 && a.requires_grad()) return matmul(a.squeeze(0), b);
    if (b.size(0) == 1 && b.requires_grad()) return matmul(a, b.squeeze(0));
  }
  Dims sizes = broadcast_sizes(all_but_last(a, 2), all_but_last(b, 2), "matmul");
  const Tensor left = as_batch(a.dim() == 1 ? a.unsqueeze(0) : a, sizes);
  const Tensor right = as_batch(b.dim() == 1 ? b.unsqueeze(1) : b, sizes);
  if (a.dim() > 1) sizes.push_back(a.size(-2));
  if (b.dim() > 1) sizes.push_back(b.size(-1));
  return reshape_temporary(bmm(left, right), sizes);
}

}  // namespace

Tensor mm(const Tensor& a, const Tensor& b) {
  if (const Caster cast{"mm", a}) return mm(cast(a), cast(b));
  if (on_complex::any(a, b)) return on_complex::multilinear("mm", {a, b}, [](TensorList x) { return mm(x[0], x[1]); });
  return plain_product("MmBackward0", product("mm", a, 2, b, 2), a, b);
}
Tensor bmm(const Tensor& a, const Tensor& b) {
  if (const Caster cast{"bmm", a}) return bmm(cast(a), cast(b));
  if (on_complex::any(a, b))
    return on_complex::multilinear("bmm", {a, b}, [](TensorList x) { return bmm(x[0], x[1]); });
  return plain_product("BmmBackward0", product("bmm", a, 3, b, 3), a, b);
}
Tensor mv(const Tensor& a, const Tensor& b) {
  if (const Caster cast{"mv", a}) return mv(cast(a), cast(b));
  return plain_product("MvBackward0", product("mv", a, 2, b, 1), a, b);
}

Tensor dot(const Tensor& a, const Tensor& b) {
  if (const Caster cast{"dot", a, b}) return dot(cast(a), cast(b));
  return differentiable("DotBackward0", product("dot", a, 1, b, 1), {scaled_wrt(a, b), scaled_wrt(b, a)});
}

Tensor outer(const Tensor& a, const Tensor& b) {
  if (array_of(a, "outer").dim() != 1 || array_of(b, "outer").dim() != 1) {
    fail("outer: expected two vectors, but got shapes {} and {}", a.sizes(), b.sizes());
  }
  return a.reshape({a.size(0), 1}) * b;
}

Tensor addmm(const Tensor& x, const Tensor& a, const Tensor& b, const Scalar& beta, const Scalar& alpha) {
  if (const Caster cast{"addmm", x}) return addmm(cast(x), cast(a), cast(b), beta, alpha);
  return added_product("AddmmBackward0", "addmm", checked_sizes("addmm", a, 2, b, 2), x, a, b, beta, alpha);
}

Tensor baddbmm(const Tensor& x, const Tensor& a, const Tensor& b, const Scalar& beta, const Scalar& alpha) {
  if (const Caster cast{"baddbmm", x}) return baddbmm(cast(x), cast(a), cast(b), beta, alpha);
  return added_product("BaddbmmBackward0", "baddbmm", checked_sizes("baddbmm", a, 3, b, 3), x, a, b, beta, alpha);
}

Tensor addmv(const Tensor& x, const Tensor& a, const Tensor& b, const Scalar& beta, const Scalar& alpha) {
  if (const Caster cast{"addmv", x}) return addmv(cast(x), cast(a), cast(b), beta, alpha);
  return added_product("AddmvBackward0", "addmv", checked_sizes("addmv", a, 2, b, 1), x, a, b, beta, alpha);
}

Tensor matmul(const Tensor& a, const Tensor& b) {
  if (const Caster cast{"matmul", a}) return matmul(cast(a), cast(b));
  if (on_complex::any(a, b))
    return on_complex::multilinear("matmul", {a, b}, [](TensorList x) { return matmul(x[0], x[1]); });
  check_product("matmul", a, b);
  if (a.dim() == 1 && b.dim() == 1) return dot(a, b);
  if (a.dim() == 1 && b.dim() == 2) return mm(a.unsqueeze(0), b).squeeze_(0);
  if (a.dim() == 2 && b.dim() <= 2) return b.dim() == 1 ? mv(a, b) : mm(a, b);
  if (!should_fold(a, b)) return batched_product(a, b);
  if (a.dim() > b.dim()) return folded_product(a, b);
  const Tensor batch = b.mT();
  return a.dim() == 1 ? folded_product(batch, a) : folded_product(batch, a.t()).mT().contiguous();
}

Tensor linear(const Tensor& input, const Tensor& weight) { return linear(input, weight, nullopt); }

Tensor linear(const Tensor& input, const Tensor& weight, const optional<Tensor>& bias) {
  if (const Caster cast{"linear", input}) return linear(cast(input), cast(weight), cast(bias));
  check_dtypes("linear", input, weight);
  if (input.dim() == 0 || weight.dim() == 0 || weight.dim() > 2 || input.size(-1) != weight.size(-1)) {
    fail("linear: an input of shape {} does not fit a weight of shape {}; expected [..., in] and [out, in]",
         input.sizes(), weight.sizes());
  }
  check_read("linear", std::max(input.numel(), weight.numel()));
  if (!bias || !bias->defined()) return matmul(input, weight.t());
  check_dtypes("linear", input, *bias);
  if (weight.dim() == 2 && bias->dim() > 0 && bias->size(-1) != 1 && bias->size(-1) != weight.size(0)) {
    fail("linear: a bias of shape {} does not fit a weight of shape {}; expected [out]", bias->sizes(), weight.sizes());
  }
  if (input.dim() == 2 && weight.dim() == 2) return addmm(*bias, input, weight.t());
  const bool bias_is_row = bias->dim() == 1 || (bias->dim() == 2 && bias->size(0) == 1);
  if (weight.dim() == 1 || !bias_is_row || !input.is_contiguous()) return matmul(input, weight.t()).add_(*bias);
  const Tensor rows = rows_of(input);  // Nodes run latest first, so the order in which they are made is fixed here.
  return addmm(*bias, rows, weight.t()).view(product_sizes(input, weight.size(0)));
}

Tensor& ProductMethods::addmm_(const Tensor& a, const Tensor& b, const Scalar& beta, const Scalar& alpha) const {
  return update("addmm_", self(this), {&a, &b}, [&](const Tensor& x) { return x.addmm(a, b, beta, alpha); });
}

Tensor& ProductMethods::baddbmm_(const Tensor& a, const Tensor& b, const Scalar& beta, const Scalar& alpha) const {
  return update("baddbmm_", self(this), {&a, &b}, [&](const Tensor& x) { return x.baddbmm(a, b, beta, alpha); });
}

Tensor& ProductMethods::addmv_(const Tensor& a, const Tensor& b, const Scalar& beta, const Scalar& alpha) const {
  return update("addmv_", self(this), {&a, &b}, [&](const Tensor& x) { return x.addmv(a, b, beta, alpha); });
}

}  // namespace astern
