// Factories of tensors whose elements follow from their positions.
#include <cmath>

#include "ops/common/elementwise.h"

namespace astern {

using namespace ops;

namespace {

Tensor counting(int64_t count, Dtype dtype, Device device) {
  return wrap(prim::positions({count}, {1}, device)).to(dtype);
}

bool is_whole(const Scalar& value) { return !value.isFloatingPoint(); }

uint64_t distance(int64_t a, int64_t b) {
  return static_cast<uint64_t>(std::max(a, b)) - static_cast<uint64_t>(std::min(a, b));
}

int64_t arange_count(const Scalar& start, const Scalar& end, const Scalar& step) {
  double count = (end.toDouble() - start.toDouble()) / step.toDouble();
  // Doubles cannot tell large integers apart.
  const bool all_whole = is_whole(start) && is_whole(end) && is_whole(step);
  const bool goes_astray =
      all_whole ? start.toLong() != end.toLong() && (start.toLong() < end.toLong()) != (step.toLong() > 0)
                : std::signbit(count) && start.toDouble() != end.toDouble();
  if (!std::isfinite(count) || goes_astray) fail("arange: cannot go from {} to {} in steps of {}", start, end, step);
  if (all_whole) {
    const uint64_t length = distance(start.toLong(), end.toLong());
    const uint64_t stride = distance(step.toLong(), 0);
    const uint64_t steps = length / stride + static_cast<uint64_t>(length % stride != 0);
    count = static_cast<double>(steps);
  }
  if (count > kMostElements) fail("arange: from {} to {} in steps of {} is too many elements", start, end, step);
  return static_cast<int64_t>(std::ceil(count));
}

// Returns `steps` evenly spaced float64 values. Each half counts from its own end, so that both ends are exact.
Tensor spaced(const Tensor& start, const Tensor& end, int64_t steps, Device device) {
  const Tensor i = counting(steps, kFloat64, device);
  if (steps <= 1) return start + i;
  const Tensor step = (end - start) / (steps - 1);
  return where(i < steps / 2, start + step * i, end - step * (steps - 1 - i));
}

Dtype spaced_dtype(std::string_view op, int64_t steps, const TensorOptions& options) {
  checked_numel({steps}, op);
  return dtype_from(op, options);
}

}  // namespace

Tensor arange(const Scalar& end, TensorOptions options) { return arange(0, end, 1, options); }
Tensor arange(const Scalar& start, const Scalar& end, TensorOptions options) { return arange(start, end, 1, options); }

Tensor arange(const Scalar& start, const Scalar& end, const Scalar& step, TensorOptions options) {
  constexpr auto body = [](const Tensor& start, const Tensor& step, int64_t count, Dtype dtype, Device device) {
    return (start + step * counting(count, start.scalar_type(), device)).to(dtype);
  };
  const bool all_whole = is_whole(start) && is_whole(end) && is_whole(step);
  const Dtype dtype = dtype_from("arange", options, all_whole ? kInt64 : get_default_dtype());
  const int64_t count = arange_count(start, end, step);
  if (!isFloatingType(dtype) && (dtype == kBool || step.toDouble() != std::trunc(step.toDouble()))) {
    fail("arange: cannot count in steps of {} in {}", step, dtype);
  }
  const Dtype exact = isFloatingType(dtype) ? kFloat64 : kInt64;
  for (const Scalar& value : {start, end, step}) check_range("arange", value, exact);
  return new_leaf(compose("arange", exact, body, start, step, count, dtype, device_from("arange", options)), options);
}

Tensor linspace(const Scalar& start, const Scalar& end, int64_t steps, TensorOptions options) {
  constexpr auto body = [](const Tensor& start, const Tensor& end, int64_t steps, Dtype dtype, Device device) {
    return (isFloatingType(dtype) ? spaced(start, end, steps, device) : spaced(trunc(start), trunc(end), steps, device))
        .to(dtype);
  };
  const Dtype dtype = spaced_dtype("linspace", steps, options);
  check_range("linspace", start, dtype);
  check_range("linspace", end, dtype);
  return new_leaf(compose("linspace", kFloat64, body, start, end, steps, dtype, device_from("linspace", options)),
                  options);
}

Tensor logspace(const Scalar& start, const Scalar& end, int64_t steps, double base, TensorOptions options) {
  constexpr auto body = [](const Tensor& start, const Tensor& end, int64_t steps, const Tensor& base, Dtype dtype,
                           Device device) { return pow(base, spaced(start, end, steps, device)).to(dtype); };
  const Dtype dtype = spaced_dtype("logspace", steps, options);
  return new_leaf(
      compose("logspace", kFloat64, body, start, end, steps, Scalar(base), dtype, device_from("logspace", options)),
      options);
}

Tensor eye(int64_t n, TensorOptions options) { return eye(n, n, options); }

Tensor eye(int64_t n, int64_t m, TensorOptions options) {
  constexpr auto body = [](IntArrayRef sizes, Dtype dtype, Device device) {
    return (wrap(prim::positions(sizes, {1, 0}, device)) == wrap(prim::positions(sizes, {0, 1}, device))).to(dtype);
  };
  const Dims sizes{n, m};
  checked_numel(sizes, "eye");
  return new_leaf(fused_value(body, sizes, dtype_from("eye", options), device_from("eye", options)), options);
}

Tensor tril_indices(int64_t rows, int64_t columns, int64_t offset, TensorOptions options) {
  const Tensor kept = ones({rows, columns}, dtype(kBool).device(options.device())).tril(offset);
  return kept.nonzero().t().to(options.dtype_opt().value_or(kInt64)).contiguous();
}

Tensor triu_indices(int64_t rows, int64_t columns, int64_t offset, TensorOptions options) {
  const Tensor kept = ones({rows, columns}, dtype(kBool).device(options.device())).triu(offset);
  return kept.nonzero().t().to(options.dtype_opt().value_or(kInt64)).contiguous();
}

}  // namespace astern
