#include "ops/random/sampling.h"

#include <cmath>
#include <limits>
#include <numbers>

#include "core/visit_dtype.h"
#include "engine/function_trace.h"
#include "engine/random_source.h"
#include "engine/thread_state.h"
#include "ops/common/elementwise.h"
#include "ops/indexing/picking.h"

namespace astern::ops {
namespace {

constexpr int kDoubleDigits = std::numeric_limits<double>::digits;

// A reserved part of a stream, seen as arrays of random int64s laid end to end.
struct Words {
  Tensor array(int64_t index = 0) const {
    const Layout layout = Layout::contiguous(sizes);
    const Tensor counters =
        wrap(prim::positions(sizes, layout.strides, device)) + (index == 0 ? offset : offset + index * layout.numel());
    return wrap(map("random", Op::kRandomBits, kInt64, {&counters, &seed}));
  }

  Tensor bits(int count, int64_t index = 0) const { return array(index) & ((int64_t{1} << count) - 1); }

  // Uniform on [0, 1), with every digit that `dtype` has.
  Tensor fractions(Dtype dtype, int64_t index = 0) const {
    const int digits = dtype == kFloat32 ? std::numeric_limits<float>::digits : kDoubleDigits;
    // Narrow integers convert faster.
    return bits(digits, index).to(dtype == kFloat32 ? kInt32 : kInt64).to(dtype) * std::ldexp(1.0, -digits);
  }

  IntArrayRef sizes;
  Device device;
  const Tensor& seed;
  const Tensor& offset;
};

// `body(words, dtype, needs...)`, converted to the dtype, from one kernel. It may use this many `arrays` of words.
template <class Body, class... Added>
Array sample(const Draw& draw, int64_t arrays, Body /*body*/, const Added&... needs) {
  const int64_t count = arrays * checked_numel(draw.sizes, draw.op);
  const Generator::Position start =
      reserve_from(thread_state().random, draw.generator ? *draw.generator : default_generator(), count);
  FunctionTrace* trace = FunctionTrace::active();
  const auto [seed, offset] = trace ? trace->numbers_of(start) : std::pair(number(start.seed), number(start.offset));
  return fused_value(
      [](IntArrayRef sizes, Device device, const Tensor& seed, const Tensor& offset, Dtype dtype, const auto&... args) {
        return Body()(Words{sizes, device, seed, offset}, dtype, args...).to(dtype);
      },
      draw.sizes, draw.device, seed, offset, draw.dtype, needs...);
}

void check_real(const Draw& draw) {
  if (!isFloatingType(draw.dtype)) fail("{}: needs a floating-point dtype, but got {}", draw.op, draw.dtype);
}

int64_t first_exact_integer(Dtype dtype) {
  if (isFloatingType(dtype)) return -last_exact_integer(dtype);
  return dtype <= kUInt8 ? 0 : -last_exact_integer(dtype) - 1;
}

}  // namespace

int64_t last_exact_integer(Dtype dtype) {
  return visit_dtype(dtype, []<class T>(T /*zero*/) -> int64_t {
    if constexpr (std::is_floating_point_v<T>) {
      return int64_t{1} << std::numeric_limits<T>::digits;
    } else {
      return std::numeric_limits<T>::max();
    }
  });
}

Array sample_uniform(const Draw& draw, double from, double to) {
  constexpr auto body = [](const Words& words, Dtype dtype, const Tensor& from, const Tensor& to) {
    const Tensor low = from.to(dtype);
    const Tensor high = to.to(dtype);
    const Tensor value = low + words.fractions(dtype) * (high - low);
    return where(value < high, value, low);  // Rounding can reach the end.
  };
  check_real(draw);
  if (!(from <= to && std::isfinite(to - from))) fail("{}: [{}, {}) is not a finite range", draw.op, from, to);
  for (const double value : {from, to, to - from}) check_range(draw.op, value, draw.dtype);
  return sample(draw, 1, body, Scalar(from), Scalar(to));
}

Array sample_normal(const Draw& draw, double mean, double std) {
  // Box and Muller's transform.
  constexpr auto body = [](const Words& words, Dtype dtype, const Tensor& mean, const Tensor& std) {
    const Tensor radius = sqrt(-2 * log(1 - words.fractions(dtype, 0)));
    return radius * cos(2 * std::numbers::pi * words.fractions(dtype, 1)) * std + mean;
  };
  check_real(draw);
  if (!(std >= 0)) fail("{}: the standard deviation must not be negative, but is {}", draw.op, std);
  return sample(draw, 2, body, Scalar(mean), Scalar(std));
}

Array sample_exponential(const Draw& draw, double lambda) {
  // In float64, because callers divide by the samples, and a float32 fraction is 0 once in 17 million.
  constexpr auto body = [](const Words& words, Dtype /*dtype*/, const Tensor& lambda) {
    return -log1p(-words.fractions(kFloat64)) / lambda;
  };
  check_real(draw);
  if (!(lambda > 0)) fail("{}: lambda must be positive, but is {}", draw.op, lambda);
  return sample(draw, 1, body, Scalar(lambda));
}

Array sample_bernoulli(const Draw& draw, double p) {
  constexpr auto body = [](const Words& words, Dtype /*dtype*/, const Tensor& limit) {
    return words.bits(kDoubleDigits) < limit;
  };
  if (!(p >= 0 && p <= 1)) fail("{}: the probability must be between 0 and 1, but is {}", draw.op, p);
  return sample(draw, 1, body, Scalar(static_cast<int64_t>(std::ldexp(p, kDoubleDigits))));
}

Array sample_bernoulli(const Draw& draw, const Tensor& p) {
  constexpr auto body = [](const Words& words, Dtype /*dtype*/, const Tensor& p) {
    return words.fractions(kFloat64) < p;
  };
  check_floating(draw.op, p);
  if (!broadcasts_to(p.sizes(), draw.sizes)) {
    fail("{}: the probabilities' shape {} does not broadcast to {}", draw.op, p.sizes(), draw.sizes);
  }
  require_all((p >= 0) & (p <= 1), fmt::format("{}: every probability must be between 0 and 1", draw.op));
  return sample(draw, 1, body, p);
}

Array sample_integers(const Draw& draw, int64_t from, std::optional<int64_t> to) {
  // A count of 2^63 or more wraps, to 0 or below. A word then holds it at most once, which an unsigned comparison
  // tells.
  constexpr auto body = [](const Words& words, Dtype /*dtype*/, const Tensor& from, const Tensor& count, bool wraps) {
    constexpr int64_t sign = std::numeric_limits<int64_t>::min();
    const Tensor word = words.array();
    return from + (wraps ? where((word ^ sign) < (count ^ sign), word, word - count) : remainder(word, count));
  };
  if (to && *to <= from) fail("{}: the range [{}, {}) is empty", draw.op, from, *to);
  const int64_t most = last_exact_integer(draw.dtype);
  const int64_t last = to ? *to - 1 : most;
  if (from < first_exact_integer(draw.dtype) || std::max(from, last) > most) {
    fail("{}: {} does not hold every whole number from {} to {}", draw.op, draw.dtype, from, last);
  }
  const Scalar count = static_cast<uint64_t>(last) - static_cast<uint64_t>(from) + 1;
  return sample(draw, 1, body, Scalar(from), count, count.toLong() <= 0);
}

}  // namespace astern::ops
