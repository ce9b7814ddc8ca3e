// The derivative of a scan is a scan in the other direction. For a running product or a running sum of exponentials,
// that scan is a linear recurrence, `prim::linked_sum`, whose own derivative is again a linked sum.
#include "ops/reductions/scans.h"

#include <limits>

#include "dispatch/prim.h"
#include "dispatch/tape.h"
#include "engine/differentiable.h"
#include "engine/in_place.h"
#include "ops/common/autocast.h"
#include "ops/common/fused_formula.h"
#include "ops/common/promotion.h"
#include "ops/common/shapes.h"
#include "ops/reductions/reduction.h"

namespace astern {

using namespace ops;

namespace {

// The primitive takes no narrow integers. Narrowing an int64 total wraps just as a narrow total would have.
Array scanned(Reducer reducer, Dtype dtype, const Tensor& x, int64_t dim, bool reversed) {
  const NoGradGuard no_grad;
  const Tensor wide = x.to(dtype).to(promote_types(dtype, kInt64));
  return array_of(wrap(prim::scan(reducer, array_of(wide), dim, reversed)).to(dtype));
}

// Shifts `x` along `dim`, so that each position holds the element before it in scan order. The starting position gets
// `first`.
Tensor previous(const Tensor& x, int64_t dim, bool reversed, double first) {
  if (x.numel() <= 1) return full_like(x, first);
  Dims pad(2 * (x.dim() - dim - 1));
  pad.append({reversed ? -1 : 1, reversed ? 1 : -1});
  return constant_pad_nd(x, pad, first);
}

Tensor following(const Tensor& x, int64_t dim, double last) { return previous(x, dim, true, last); }

Tensor linked_sum(const Tensor& x, const Tensor& links, int64_t dim, bool reversed) {
  constexpr auto by_x = [](const Tensor& grad, const Tensor& links, int64_t dim, bool reversed) {
    return linked_sum(grad, links, dim, !reversed);
  };
  constexpr auto by_links = [](const Tensor& grad, const Tensor& links, const Tensor& sums, int64_t dim,
                               bool reversed) {
    const Tensor back = linked_sum(grad, links, dim, !reversed);
    return reversed ? back * following(sums, dim, 0) : sums * following(back, dim, 0);
  };
  return differentiable("LinkedSumBackward0", prim::linked_sum(array_of(x), array_of(links), dim, reversed),
                        {wrt<"dim", "reversed">(x, by_x, links, dim, reversed),
                         wrt<"dim", "reversed">(links, by_links, links, save_result, dim, reversed)});
}

Tensor running_sum(const Tensor& x, Dtype dtype, int64_t dim, bool reversed) {
  constexpr auto gradient = [](const Tensor& grad, int64_t dim, bool reversed) {
    return running_sum(grad, grad.dtype(), dim, !reversed);
  };
  return differentiable("CumsumBackward0", scanned(Reducer::kSum, dtype, x, dim, reversed),
                        wrt<"dim", "reversed">(x, gradient, dim, reversed));
}

Tensor running_product(const Tensor& x, Dtype dtype, int64_t dim, bool reversed) {
  constexpr auto gradient = [](const Tensor& grad, const Tensor& x, const Tensor& products, int64_t dim,
                               bool reversed) {
    const Tensor links = reversed ? x : following(x, dim, 0);
    return previous(products, dim, reversed, 1) * linked_sum(grad, links.to(grad.dtype()), dim, !reversed);
  };
  return differentiable("CumprodBackward0", scanned(Reducer::kProd, dtype, x, dim, reversed),
                        wrt<"dim", "reversed">(x, gradient, x, save_result, dim, reversed));
}

Dtype running_dtype(std::string_view op, const Tensor& x, optional<Dtype> wanted) {
  const Dtype dtype = wanted.value_or(promote_types(array_of(x, op).dtype(), kInt64));
  if (dtype == kBool) fail("{}: cannot be computed in bool; ask for another dtype", op);
  return dtype;
}

std::tuple<Tensor, Tensor> running_extreme(const char* name, std::string_view op, Reducer reducer, const Tensor& x,
                                           int64_t dim) {
  constexpr auto latest_records = [](const Tensor& x, Reducer reducer, int64_t dim) -> std::vector<Tensor> {
    const Tensor is_record = holds_extreme(x, wrap(scanned(reducer, x.dtype(), x, dim, false)));
    const Tensor indices = wrap(
        scanned(Reducer::kMax, kInt64, where(is_record, positions_along(x.sizes(), dim, x.device()), 0), dim, false));
    return {indices, x.gather(dim, indices)};
  };
  dim = wrap_dim(dim, array_of(x, op).sizes(), op);
  const dispatch::Tape::Stretch in_range(dispatch::Tape::Stretch::kInRange);
  const std::vector<Tensor> found = fused_values(latest_records, x, reducer, dim);
  return values_and_indices(name, x, dim, array_of(found[0]), array_of(found[1]));
}

// Each sum is kept relative to the largest element so far. The links' rounding errors compound along the scan, so this
// works in float64.
Tensor log_of_running_sum(const Tensor& input, int64_t dim) {
  const auto ratio = [](const Tensor& a, const Tensor& b) { return exp(where(a == b, 0, a - b)); };
  const Tensor x = input.to(kFloat64);
  const Tensor largest = wrap(scanned(Reducer::kMax, kFloat64, x, dim, false));
  const Tensor sums = linked_sum(ratio(x, largest), ratio(largest, following(largest, dim, 0)), dim, false);
  return (largest + log(sums)).to(input.dtype()).contiguous();
}

Tensor log_of_running_sum_gradient(const Tensor& grad, const Tensor& x, const Tensor& result, int64_t dim) {
  const Tensor y = result.to(kFloat64);
  const Tensor links = exp(y - following(y, dim, std::numeric_limits<double>::infinity()));
  return (exp(x - y) * linked_sum(grad.to(kFloat64), links, dim, true)).to(x.dtype());
}

}  // namespace

Tensor ops::product_of_others(const Tensor& x, int64_t dim) {
  const auto from_one_side = [&](bool reversed) {
    return running_product(previous(x, dim, reversed, 1), x.dtype(), dim, reversed);
  };
  const Tensor before = from_one_side(false);
  return before * from_one_side(true);
}

Tensor cumsum(const Tensor& x, int64_t dim, optional<Dtype> dtype) {
  if (const Caster cast{"cumsum", x}) return cumsum(cast(x), dim, dtype);
  return running_sum(x, running_dtype("cumsum", x, dtype), wrap_dim(dim, array_of(x, "cumsum").sizes(), "cumsum"),
                     false);
}

Tensor cumprod(const Tensor& x, int64_t dim, optional<Dtype> dtype) {
  if (const Caster cast{"cumprod", x}) return cumprod(cast(x), dim, dtype);
  return running_product(x, running_dtype("cumprod", x, dtype),
                         wrap_dim(dim, array_of(x, "cumprod").sizes(), "cumprod"), false);
}

std::tuple<Tensor, Tensor> cummax(const Tensor& x, int64_t dim) {
  return running_extreme("CummaxBackward0", "cummax", Reducer::kMax, x, dim);
}
std::tuple<Tensor, Tensor> cummin(const Tensor& x, int64_t dim) {
  return running_extreme("CumminBackward0", "cummin", Reducer::kMin, x, dim);
}

Tensor logcumsumexp(const Tensor& x, int64_t dim) {
  constexpr auto value = [](const Tensor& x, int64_t dim) { return log_of_running_sum(x, dim); };
  constexpr auto gradient = [](const auto&... arguments) { return log_of_running_sum_gradient(arguments...); };
  check_floating("logcumsumexp", x);
  dim = wrap_dim(dim, x.sizes(), "logcumsumexp");
  return differentiable("LogcumsumexpBackward0", fused_value(value, x, dim),
                        wrt<"dim">(x, fused_formula(gradient), x, save_result, dim));
}

Tensor diff(const Tensor& x, int64_t n, int64_t dim) { return diff(x, n, dim, nullopt, nullopt); }
Tensor diff(const Tensor& x, int64_t n, int64_t dim, const optional<Tensor>& prepend) {
  return diff(x, n, dim, prepend, nullopt);
}

Tensor diff(const Tensor& x, int64_t n, int64_t dim, const optional<Tensor>& prepend, const optional<Tensor>& append) {
  dim = existing_dim(dim, array_of(x, "diff").sizes(), "diff");
  if (n < 0) fail("diff: cannot take differences {} times", n);
  if (n == 0) return x.clone();
  std::vector<Tensor> parts{prepend.value_or(Tensor()), x, append.value_or(Tensor())};
  std::erase_if(parts, [](const Tensor& part) { return !part.defined(); });
  Tensor result = parts.size() > 1 ? cat(parts, dim) : x;
  if (const int64_t length = result.size(dim); n > 1 && length > 0 && (n >= length || result.numel() == 0)) {
    // The result is empty, and one step gives it its shape.
    result = result.slice(dim, std::min(n, length) - 1);
    n = 1;
  }
  for (; n > 0 && result.size(dim) > 0; --n) {
    const Tensor later = result.slice(dim, 1);
    const Tensor earlier = result.slice(dim, 0, -1);
    result = result.dtype() == kBool ? later ^ earlier : later - earlier;
  }
  return result.is_same(x) ? x.clone() : result;
}

Tensor& ScanMethods::cumsum_(int64_t dim) const {
  return update("cumsum_", self(this), {}, [&](const Tensor& x) { return x.cumsum(dim, x.dtype()); });
}

Tensor& ScanMethods::cumprod_(int64_t dim) const {
  return update("cumprod_", self(this), {}, [&](const Tensor& x) { return x.cumprod(dim, x.dtype()); });
}

Tensor ScanMethods::cumsum(int64_t dim, optional<Dtype> dtype) const { return astern::cumsum(self(this), dim, dtype); }
Tensor ScanMethods::cumprod(int64_t dim, optional<Dtype> dtype) const {
  return astern::cumprod(self(this), dim, dtype);
}
std::tuple<Tensor, Tensor> ScanMethods::cummax(int64_t dim) const { return astern::cummax(self(this), dim); }
std::tuple<Tensor, Tensor> ScanMethods::cummin(int64_t dim) const { return astern::cummin(self(this), dim); }
Tensor ScanMethods::logcumsumexp(int64_t dim) const { return astern::logcumsumexp(self(this), dim); }
Tensor ScanMethods::diff(int64_t n, int64_t dim) const { return astern::diff(self(this), n, dim); }
Tensor ScanMethods::diff(int64_t n, int64_t dim, const optional<Tensor>& prepend) const {
  return astern::diff(self(this), n, dim, prepend);
}
Tensor ScanMethods::diff(int64_t n, int64_t dim, const optional<Tensor>& prepend,
                         const optional<Tensor>& append) const {
  return astern::diff(self(this), n, dim, prepend, append);
}

}  // namespace astern
