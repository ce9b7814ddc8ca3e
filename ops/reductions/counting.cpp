#include "astern/engine/ops/counting.h"

#include <cmath>

#include "core/check.h"
#include "core/checked.h"
#include "dispatch/prim.h"
#include "engine/fused.h"
#include "ops/common/promotion.h"
#include "ops/indexing/gather_scatter.h"
#include "ops/reductions/reduction.h"

namespace astern {

using namespace ops;

namespace {

// Binary search for all of `values` at once, halving every range in each round. A NaN among `values` goes to the end.
// The probes are LibTorch's, which shows if `sorted` has NaNs.
Tensor bisected(const Tensor& sorted, const Tensor& values, bool right) {
  const int64_t length = sorted.size(-1);
  const Array rows = array_of(sorted.contiguous());
  Layout origin{values.sizes(), Dims(values.dim()), rows.layout().offset};
  std::copy_n(rows.strides().begin(), rows.dim() - 1, origin.strides.begin());
  Tensor low = sorted.new_zeros(values.sizes(), kInt64);
  Tensor high = full_like(low, length);
  for (int64_t left = length; left > 0; left /= 2) {
    const Tensor middle = bitwise_right_shift(low + high, 1);
    const Tensor probe = wrap(prim::gather(rows, origin, array_of(middle.clamp_max(length - 1))));
    const Tensor goes_before = right ? probe > values : probe >= values;
    low = where(goes_before, low, minimum(middle + 1, high));
    high = where(goes_before, middle, high);
  }
  return low.contiguous();
}

// The sum of the `weights` that go to each of `count` bins. `bins` is an int64 vector, all in range.
Tensor tally(const Tensor& bins, int64_t count, const Tensor& weights) {
  Tensor sums = zeros({count}, weights.options());
  prim::scatter_into(array_of(sums), {bins.sizes(), {0}}, array_of(bins), array_of(weights), prim::Scatter::kAdd);
  return sums;
}

// `order` is where each of `elements` was in `x`, or undefined if they have not moved.
std::tuple<Tensor, Tensor, Tensor> runs_of(const Tensor& elements, const Tensor& order, const Tensor& x,
                                           bool return_inverse, bool return_counts) {
  const Tensor starts = ones_like(elements, kBool);
  starts.slice(0, 1).copy_(elements.slice(0, 1) != elements.slice(0, 0, -1));
  const Tensor values = elements.masked_select(starts), none = x.new_empty({0}, kInt64);
  if (!return_inverse && !return_counts) return {values, none, empty_like(none)};
  const Tensor runs = starts.cumsum(0) - 1;
  Tensor inverse = none;
  if (return_inverse) inverse = (order.defined() ? runs.scatter(0, order, runs) : runs).view(x.sizes());
  return {values, inverse, return_counts ? tally(runs, values.numel(), x.new_ones({}, kInt64)) : none};
}

// Flattens and detaches `x`, for an op whose result depends on `x`, but which has no derivative.
Tensor flat_constant(std::string_view op, const Tensor& x) { return wrap(array_of(x, op)).flatten(); }

}  // namespace

Tensor searchsorted(const Tensor& sorted, const Tensor& values, bool out_int32, bool right,
                    optional<std::string_view> side, const optional<Tensor>& sorter) {
  constexpr auto body = [](const Tensor& sorted, const Tensor& values, Dtype dtype, bool right, bool out_int32) {
    return bisected(sorted.to(dtype), values.to(dtype), right).to(out_int32 ? kInt32 : kInt64);
  };
  const Dtype dtype = promoted("searchsorted", {&sorted, &values});
  if (side && *side != "right" && (*side != "left" || right)) {
    fail(R"(searchsorted: side must be "right", or "left" if `right` is off, but is "{}")", *side);
  }
  const int64_t batch = sorted.dim() - 1;
  if (batch < 0 || (batch > 0 && (values.dim() != sorted.dim() ||
                                  values.sizes().slice(0, batch) != sorted.sizes().slice(0, batch)))) {
    fail(
        "searchsorted: cannot search shape {} for values of shape {}: it must be a vector, or differ only in the last "
        "size",
        sorted.sizes(), values.sizes());
  }
  Tensor sequence = sorted.detach();
  if (sorter && sorter->defined()) {
    if (!sorter->is_same_size(sorted))
      fail("searchsorted: the sorter has shape {}, and not {}", sorter->sizes(), sorted.sizes());
    sequence = sequence.gather(-1, *sorter);
  }
  return wrap(fused_value(body, sequence, values, dtype, right || side == "right", out_int32));
}

Tensor searchsorted(const Tensor& sorted, const Scalar& value, bool out_int32, bool right,
                    optional<std::string_view> side, const optional<Tensor>& sorter) {
  return searchsorted(sorted, number(value), out_int32, right, side, sorter);
}

Tensor bucketize(const Tensor& values, const Tensor& boundaries, bool out_int32, bool right) {
  if (array_of(boundaries, "bucketize").dim() != 1)
    fail("bucketize: the boundaries must be a vector, but have shape {}", boundaries.sizes());
  return searchsorted(boundaries, values, out_int32, right);
}

Tensor histc(const Tensor& x, int64_t bins, const Scalar& min, const Scalar& max) {
  check_floating("histc", x);
  if (bins <= 0) fail("histc: the number of bins must be positive, but is {}", bins);
  check_count("histc", bins, "bins", kMostElements);
  check_read("histc", x.numel());
  const Tensor elements = flat_constant("histc", x).to(toOpMathType(x.dtype()));
  double low = min.toDouble();
  double high = max.toDouble();
  if (low == high && x.numel() > 0) {
    low = elements.min().item<double>();
    high = elements.max().item<double>();
  }
  if (low == high) {
    low -= 1;
    high += 1;
  }
  if (!std::isfinite(high - low) || low > high) fail("histc: [{}, {}] is not a finite range", low, high);
  const Tensor first = full({}, low, elements.options());
  const Tensor last = full({}, high, elements.options());
  const Tensor places = ((elements - first) * bins / (last - first)).to(kInt64).clamp(0, bins - 1);
  return tally(places, bins, ((elements >= first) & (elements <= last)).to(kInt64)).to(x.dtype());
}

Tensor bincount(const Tensor& x, const optional<Tensor>& weights, int64_t minlength) {
  if (array_of(x, "bincount").dim() != 1 || !isIntegralType(x.dtype(), false)) {
    fail("bincount: expected a vector of integers, but got {} of shape {}", x.dtype(), x.sizes());
  }
  if (minlength < 0) fail("bincount: minlength must not be negative, but is {}", minlength);
  check_count("bincount", minlength, "bins", kMostElements);
  const Tensor bins = x.to(kInt64);
  if (x.numel() > 0) {
    const auto least = bins.min().item<int64_t>(), most = bins.max().item<int64_t>();
    if (least < 0 || most >= kMostElements) fail("bincount: an element is negative, or too large to be a size");
    minlength = std::max(minlength, most + 1);
  }
  if (!weights || !weights->defined()) return tally(bins, minlength, x.new_ones({}, kInt64));
  if (!weights->is_same_size(x)) fail("bincount: the weights have shape {}, and not {}", weights->sizes(), x.sizes());
  return tally(bins, minlength, weights->detach().to(weights->dtype() == kFloat32 ? kFloat32 : kFloat64));
}

std::tuple<Tensor, Tensor, Tensor> unique_consecutive(const Tensor& x, bool return_inverse, bool return_counts) {
  return runs_of(flat_constant("unique_consecutive", x), Tensor(), x, return_inverse, return_counts);
}

std::tuple<Tensor, Tensor> _unique(const Tensor& x, bool sorted, bool return_inverse) {
  const auto [values, inverse, counts] = _unique2(x, sorted, return_inverse);
  return {values, inverse};
}

std::tuple<Tensor, Tensor, Tensor> _unique2(const Tensor& x, bool /*sorted*/, bool return_inverse, bool return_counts) {
  const auto [elements, order] = sort(flat_constant("unique", x));
  return runs_of(elements, order, x, return_inverse, return_counts);
}

Tensor SortingMethods::bincount() const { return astern::bincount(self(this)); }
Tensor SortingMethods::bincount(const optional<Tensor>& weights, int64_t minlength) const {
  return astern::bincount(self(this), weights, minlength);
}
Tensor SortingMethods::histc(int64_t bins, const Scalar& min, const Scalar& max) const {
  return astern::histc(self(this), bins, min, max);
}

}  // namespace astern
