// The lengths of vectors and the sizes of matrices.
#include <cmath>

#include "astern/engine/ops/linalg.h"
#include "core/check.h"
#include "engine/differentiable.h"
#include "engine/fused.h"
#include "ops/common/autocast.h"
#include "ops/common/elementwise.h"
#include "ops/common/promotion.h"
#include "ops/common/shapes.h"
#include "ops/reductions/reduction.h"

namespace astern {

using namespace ops;

namespace {

Array norm_value(std::string_view op, const Tensor& x, double p, IntArrayRef dims, bool keepdim, Dtype dtype) {
  check_floating(op, x);
  check_floating(op, dtype);
  if (promote_types(x.dtype(), dtype) != dtype)
    fail("{}: cannot narrow {} to {}. Convert with to() first", op, x.dtype(), dtype);
  if (reduced_count(x.sizes(), dims, op) == 0 && (p < 0 || std::isinf(p))) {
    fail("{}: the {}-norm of no elements is undefined, and shape {} has none", op, p, x.sizes());
  }
  constexpr auto value = [](const Tensor& x, double p, IntArrayRef dims, bool keepdim) {
    if (p == 0) return (x != 0).sum(dims, keepdim, x.dtype());
    if (p == 1) return x.abs().sum(dims, keepdim);
    if (p == 2) return (x * x).sum(dims, keepdim).sqrt();
    if (std::isinf(p)) return p > 0 ? x.abs().amax(dims, keepdim) : x.abs().amin(dims, keepdim);
    return x.abs().pow(p).sum(dims, keepdim).pow(1 / p);
  };
  return fused_value(Converted<decltype(value)>(), dtype, x, p, dims, keepdim);
}

// Where the norm has a kink, at zero, the gradient is taken as 0.
Tensor norm_gradient(const Tensor& grad, const Tensor& x, const Tensor& norm, double p, IntArrayRef dims) {
  if (p == 0) return {};
  return fused(
      [](const Tensor& grad, const Tensor& x, const Tensor& norm, double p, IntArrayRef dims) {
        if (p == 1) return grad * x.sign();
        if (std::isinf(p)) {
          const Tensor chosen = holds_extreme(x.abs(), norm);
          return grad / chosen.sum(dims, true) * chosen * x.sign();
        }
        const Tensor is_flat = p == 2 ? norm == 0 : (norm == 0) | ((x == 0) & (norm > 0));
        const Tensor ratio = where(is_flat, 1, x) / where(norm == 0, 1, norm);
        return grad * where(is_flat, 0, p == 2 ? ratio : ratio.sign() * ratio.abs().pow(p - 1));
      },
      restore_dims(grad, x.sizes(), dims), x, restore_dims(norm, x.sizes(), dims), p, dims);
}

Tensor norm_of(const char* name, std::string_view op, const Tensor& x, const optional<Scalar>& order, IntArrayRef dims,
               bool keepdim, Dtype dtype) {
  const double p = order.value_or(2).toDouble();
  constexpr auto gradient = [](const Tensor& grad, const Tensor& x, const Tensor& norm, double p, IntArrayRef dims) {
    return norm_gradient(grad, x.to(norm.dtype()), norm, p, dims);
  };
  return differentiable(name, norm_value(op, x, p, dims, keepdim, dtype),
                        {wrt<"p", "dims">(x, gradient, x, save_result, p, dims)});
}

void check_matrices(const Tensor& x, IntArrayRef dims) {
  check_floating("linalg_matrix_norm", x);
  if (x.dim() < 2 || dims.size() != 2)
    fail("linalg_matrix_norm: expected two dimensions of shape {}, but got {}", x.sizes(), dims);
  dim_set(dims, x.sizes(), "linalg_matrix_norm");
}

// Each matrix becomes a row of its singular values.
Tensor singular_values_in_place(const Tensor& x, IntArrayRef dims, optional<Dtype> dtype) {
  return linalg_svdvals(x.to(dtype.value_or(x.dtype())).movedim(dims, {-2, -1})).unsqueeze(-2).movedim({-2, -1}, dims);
}

}  // namespace

Tensor norm(const Tensor& x, const Scalar& p) {
  if (const Caster cast{"norm", x}) return norm(cast(x), p);
  return norm_of("NormBackward0", "norm", x, p, {}, false, x.dtype());
}

Tensor norm(const Tensor& x, const optional<Scalar>& p, IntArrayRef dims, bool keepdim) {
  if (const Caster cast{"norm", x}) return norm(cast(x), p, dims, keepdim);
  return norm_of("NormBackward1", "norm", x, p, dims, keepdim, x.dtype());
}

Tensor norm(const Tensor& x, const optional<Scalar>& p, Dtype dtype) {
  return norm_of("NormBackward2", "norm", x, p, {}, false, dtype);
}

Tensor norm(const Tensor& x, const optional<Scalar>& p, IntArrayRef dims, bool keepdim, Dtype dtype) {
  return norm_of("NormBackward3", "norm", x, p, dims, keepdim, dtype);
}

Tensor dist(const Tensor& x, const Tensor& other, const Scalar& p) {
  if (const Caster cast{"dist", x}) return dist(cast(x), cast(other), p);
  common_sizes("dist", {&x, &other});
  const Tensor difference = x.detach() - other.detach();
  const double order = p.toDouble();
  constexpr auto gradient = [](const Tensor& grad, const Tensor& from, const Tensor& to, const Tensor& norm, double p) {
    return norm_gradient(grad, from - to, norm, p, {});
  };
  return differentiable(
      "DistBackward0", norm_value("dist", difference, order, {}, false, difference.dtype()),
      {wrt<"p">(x, gradient, x, other, save_result, order), wrt<"p">(other, gradient, other, x, save_result, order)});
}

Tensor linalg_vector_norm(const Tensor& x, const Scalar& ord, OptionalIntArrayRef dims, bool keepdim,
                          optional<Dtype> dtype) {
  if (const Caster cast{"linalg_vector_norm", x}) return linalg_vector_norm(cast(x), ord, dims, keepdim, dtype);
  constexpr std::string_view op = "linalg_vector_norm";
  return norm_of("LinalgVectorNormBackward0", op, x, ord, dims, keepdim, dtype.value_or(array_of(x, op).dtype()));
}

Tensor linalg_matrix_norm(const Tensor& x, const Scalar& ord, IntArrayRef dims, bool keepdim, optional<Dtype> dtype) {
  if (const Caster cast{"linalg_matrix_norm", x}) return linalg_matrix_norm(cast(x), ord, dims, keepdim, dtype);
  check_matrices(x, dims);
  const double p = ord.toDouble();
  if (std::abs(p) == 2) {
    const Tensor values = singular_values_in_place(x, dims, dtype);
    return p > 0 ? values.amax(dims, keepdim) : values.amin(dims, keepdim);
  }
  if (std::abs(p) != 1 && !std::isinf(p))
    fail("linalg_matrix_norm: ord {} is not available; 1, 2, the infinity and their negatives are", ord);
  const Tensor sums = linalg_vector_norm(x, 1, dims[std::isinf(p) ? 1 : 0], true, dtype);
  return p > 0 ? sums.amax(dims, keepdim) : sums.amin(dims, keepdim);
}

Tensor linalg_matrix_norm(const Tensor& x, std::string_view ord, IntArrayRef dims, bool keepdim,
                          optional<Dtype> dtype) {
  if (const Caster cast{"linalg_matrix_norm", x}) return linalg_matrix_norm(cast(x), ord, dims, keepdim, dtype);
  check_matrices(x, dims);
  if (ord == "nuc") return singular_values_in_place(x, dims, dtype).sum(dims, keepdim);
  if (ord != "fro") fail(R"(linalg_matrix_norm: ord "{}" is not available; "fro" and "nuc" are)", ord);
  return linalg_vector_norm(x, 2, dims, keepdim, dtype);
}

Tensor linalg_norm(const Tensor& x, const optional<Scalar>& ord, OptionalIntArrayRef dims, bool keepdim,
                   optional<Dtype> dtype) {
  const int64_t count = dims.has_value() ? std::ssize(dims) : array_of(x, "linalg_norm").dim();
  if ((ord || dims.has_value()) && count != 1 && count != 2) {
    fail("linalg_norm: expected one or two dimensions to reduce, but there are {} in shape {}", count, x.sizes());
  }
  if (!ord || count == 1) return linalg_vector_norm(x, ord.value_or(2), dims, keepdim, dtype);
  return linalg_matrix_norm(x, *ord, dims.has_value() ? Dims(dims) : Dims{0, 1}, keepdim, dtype);
}

Tensor linalg_norm(const Tensor& x, std::string_view ord, OptionalIntArrayRef dims, bool keepdim,
                   optional<Dtype> dtype) {
  if (dims.has_value()) return linalg_matrix_norm(x, ord, dims, keepdim, dtype);
  if (array_of(x, "linalg_norm").dim() != 2)
    fail("linalg_norm: shape {} is no matrix, so name two dimensions", x.sizes());
  return linalg_matrix_norm(x, ord, {0, 1}, keepdim, dtype);
}

}  // namespace astern
