// Products other than those of matrices.
#include <algorithm>

#include "astern/engine/ops/linalg.h"
#include "engine/differentiable.h"
#include "engine/fused.h"
#include "ops/common/autocast.h"
#include "ops/common/promotion.h"
#include "ops/common/shapes.h"

namespace astern {

using namespace ops;

namespace {

// `x` as a matrix. `dims` make its rows, or else its columns; the sizes of the others are added to `kept`.
Tensor as_matrix(const Tensor& x, IntArrayRef dims, bool dims_are_rows, Dims& kept) {
  const DimSet summed = dim_set(dims, x.sizes(), "tensordot");
  Dims order = dims_are_rows ? dims : IntArrayRef();
  int64_t inner = 1;
  int64_t outer = 1;
  for (int64_t d = 0; d < x.dim(); ++d) {
    (contains(summed, d) ? inner : outer) *= x.size(d);
    if (contains(summed, d)) continue;
    order.push_back(d);
    kept.push_back(x.size(d));
  }
  if (dims_are_rows) return x.permute(order).reshape({inner, outer});
  order.append(dims);
  return x.permute(order).reshape({outer, inner});
}

Tensor crossed(const Tensor& a, const Tensor& b, int64_t dim) {
  constexpr auto value = [](const Tensor& a, const Tensor& b, int64_t dim) {
    const auto component = [&](int64_t i, int64_t j) {
      return a.select(dim, i) * b.select(dim, j) - a.select(dim, j) * b.select(dim, i);
    };
    return stack({component(1, 2), component(2, 0), component(0, 1)}, dim);
  };
  constexpr auto by_a = [](const Tensor& grad, const Tensor& b, int64_t dim) { return crossed(b, grad, dim); };
  constexpr auto by_b = [](const Tensor& grad, const Tensor& a, int64_t dim) { return crossed(grad, a, dim); };
  return differentiable("LinalgCrossBackward0", fused_value(value, a, b, dim),
                        {wrt<"dim">(a, by_a, b, dim), wrt<"dim">(b, by_b, a, dim)});
}

Tensor checked_cross(std::string_view op, const Tensor& a, const Tensor& b, int64_t dim) {
  dim = existing_dim(dim, array_of(a, op).sizes(), op);
  if (array_of(b, op).dim() != a.dim() || a.size(dim) != 3 || b.size(dim) != 3) {
    fail("{}: shapes {} and {} need the same number of dimensions, and size 3 in dimension {}", op, a.sizes(),
         b.sizes(), dim);
  }
  if (a.dtype() != b.dtype() || a.dtype() == kBool)
    fail("{}: cannot multiply {} by {}. Convert with to()", op, a.dtype(), b.dtype());
  common_sizes(op, {&a, &b});
  return crossed(a, b, dim);
}

}  // namespace

Tensor tensordot(const Tensor& a, const Tensor& b, IntArrayRef a_dims, IntArrayRef b_dims) {
  if (const Caster cast{"tensordot", a, b}) return tensordot(cast(a), cast(b), a_dims, b_dims);
  check_same_dtype("tensordot", a, b);
  if (a_dims.size() != b_dims.size()) fail("tensordot: the dimensions {} and {} do not pair up", a_dims, b_dims);
  Tensor left = a;
  Tensor right = b;
  for (size_t i = 0; i < a_dims.size(); ++i) {
    const int64_t a_size = a.size(existing_dim(a_dims[i], a.sizes(), "tensordot"));
    const int64_t b_size = b.size(existing_dim(b_dims[i], b.sizes(), "tensordot"));
    if (a_size == b_size) continue;
    if (a_size != 1 && b_size != 1) {
      fail("tensordot: dimension {} of {} does not match dimension {} of {}", a_dims[i], a.sizes(), b_dims[i],
           b.sizes());
    }
    if (b_size == 1) left = left.sum(a_dims[i], true, a.dtype());
    if (a_size == 1) right = right.sum(b_dims[i], true, b.dtype());
  }
  Dims sizes;
  left = as_matrix(left, a_dims, false, sizes);
  right = as_matrix(right, b_dims, true, sizes);
  return mm(left, right).view(sizes);
}

Tensor inner(const Tensor& a, const Tensor& b) {
  if (array_of(a, "inner").dim() == 0 || array_of(b, "inner").dim() == 0) return a * b;
  if (a.size(-1) != b.size(-1)) fail("inner: the last sizes of {} and {} differ", a.sizes(), b.sizes());
  check_same_dtype("inner", a, b);
  return tensordot(a, b, -1, -1);
}

Tensor kron(const Tensor& a, const Tensor& b) {
  Dims blocks, within, sizes;
  for (int64_t d = -std::max(array_of(a, "kron").dim(), array_of(b, "kron").dim()); d < 0; ++d) {
    const int64_t count = d < -a.dim() ? 1 : a.size(d);
    const int64_t size = d < -b.dim() ? 1 : b.size(d);
    blocks.append({count, 1});
    within.append({1, size});
    sizes.push_back(checked_numel({count, size}, "kron"));
  }
  checked_numel(sizes, "kron");
  return reshape_temporary((a.view(blocks) * b.view(within)).contiguous(), sizes);
}

Tensor linalg_cross(const Tensor& a, const Tensor& b, int64_t dim) { return checked_cross("linalg_cross", a, b, dim); }

Tensor cross(const Tensor& a, const Tensor& b, optional<int64_t> dim) {
  if (const Caster cast{"cross", a, b}) return cross(cast(a), cast(b), dim);
  const IntArrayRef sizes = array_of(a, "cross").sizes();
  const int64_t first = std::ranges::find(sizes, 3) - sizes.begin();
  if (first == a.dim()) fail("cross: shape {} has no dimension of size 3", sizes);
  return checked_cross("cross", a, b, dim.value_or(first));
}

}  // namespace astern
