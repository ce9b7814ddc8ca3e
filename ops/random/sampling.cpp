#include "ops/random/sampling.h"

#include <cmath>
#include <limits>
#include <numbers>

#include "core/check.h"
#include "dispatch/prim.h"
#include "engine/call_watch.h"
#include "engine/fused.h"
#include "engine/random_source.h"
#include "engine/thread_state.h"
#include "ops/common/promotion.h"
#include "ops/indexing/gather_scatter.h"

namespace astern::ops {
namespace {

constexpr int kDoubleDigits = std::numeric_limits<double>::digits;

// A reserved part of a stream, seen as arrays of random int64s laid end to end.
struct RandomBits {
  Tensor array(int64_t index = 0) const {
    const Layout layout = Layout::contiguous(sizes);
    const Tensor counters =
        wrap(prim::positions(sizes, layout.strides, device)) + (index == 0 ? offset : offset + index * layout.numel());
    return wrap(map("random", Op::kRandomBits, kInt64, {&counters, &seed}));
  }

  Tensor bits(int count, int64_t index = 0) const { return array(index) & ((int64_t{1} << count) - 1); }

  // Uniform on [0, 1), with every digit that `dtype` has, but in its wide dtype.
  Tensor fractions(Dtype dtype, int64_t index = 0) const {
    const int digits = traits_of(dtype).digits;
    // Shorter integers convert faster.
    return bits(digits, index).to(dtype == kFloat64 ? kInt64 : kInt32).to(wide(dtype)) * std::ldexp(1.0, -digits);
  }

  IntArrayRef sizes;
  Device device;
  const Tensor& seed;
  const Tensor& offset;
};

// Returns the seed and the offset, as numbers.
std::pair<Tensor, Tensor> reserve(const SampleRequest& request, uint64_t count) {
  const Generator& generator = request.generator ? *request.generator : default_generator();
  CallWatch* watch = CallWatch::active();
  const CallWatch::Pause no_watch;
  const Generator::Position start = reserve_from(thread_state().random, generator, count);
  if (watch == nullptr) return {number(start.seed), number(start.offset)};
  watch->note_draw(generator, count);
  return {watch->marked_number(start.seed), watch->marked_number(start.offset)};
}

// Computes `body(random, dtype, needs...)` in one kernel, and converts the result to the dtype. `arrays` is how many
// arrays of random bits the body may read.
template <class Body, class... Added>
Array sample(const SampleRequest& request, int64_t arrays, Body /*body*/, const Added&... needs) {
  const auto [seed, offset] = reserve(request, arrays * checked_numel(request.sizes, request.op));
  return fused_value(
      [](IntArrayRef sizes, Device device, const Tensor& seed, const Tensor& offset, Dtype dtype, const auto&... args) {
        return Body()(RandomBits{sizes, device, seed, offset}, dtype, args...).to(dtype);
      },
      request.sizes, request.device, seed, offset, request.dtype, needs...);
}

void check_real(const SampleRequest& request) {
  if (!isFloatingType(request.dtype)) fail("{}: needs a floating-point dtype, but got {}", request.op, request.dtype);
}

int64_t first_exact_integer(Dtype dtype) {
  if (isFloatingType(dtype)) return -last_exact_integer(dtype);
  return isSignedType(dtype) ? -last_exact_integer(dtype) - 1 : 0;
}

}  // namespace

int64_t last_exact_integer(Dtype dtype) {
  const uint64_t power = uint64_t{1} << traits_of(dtype).digits;
  return static_cast<int64_t>(isFloatingType(dtype) ? power : power - 1);
}

Array sample_uniform(const SampleRequest& request, double from, double to) {
  constexpr auto body = [](const RandomBits& random, Dtype dtype, const Tensor& from, const Tensor& to) {
    const Tensor low = from.to(dtype);
    const Tensor high = to.to(dtype);
    const Tensor value = (low + random.fractions(dtype) * (high.to(wide(dtype)) - low)).to(dtype);
    return where(value < high, value, low);  // Rounding can reach the end.
  };
  check_real(request);
  if (!(from <= to && std::isfinite(to - from))) fail("{}: [{}, {}) is not a finite range", request.op, from, to);
  for (const double value : {from, to, to - from}) check_range(request.op, value, request.dtype);
  return sample(request, 1, body, Scalar(from), Scalar(to));
}

Array sample_normal(const SampleRequest& request, double mean, double std) {
  // Box and Muller's transform.
  constexpr auto body = [](const RandomBits& random, Dtype dtype, const Tensor& mean, const Tensor& std) {
    const Tensor radius = sqrt(-2 * log(1 - random.fractions(wide(dtype), 0)));
    return radius * cos(2 * std::numbers::pi * random.fractions(wide(dtype), 1)) * std + mean;
  };
  check_real(request);
  if (!(std >= 0)) fail("{}: the standard deviation must not be negative, but is {}", request.op, std);
  return sample(request, 2, body, Scalar(mean), Scalar(std));
}

Array sample_exponential(const SampleRequest& request, double lambda) {
  // This works in float64, because callers divide by the samples, and a float32 fraction is 0 once in 17 million.
  constexpr auto body = [](const RandomBits& random, Dtype /*dtype*/, const Tensor& lambda) {
    return -log1p(-random.fractions(kFloat64)) / lambda;
  };
  check_real(request);
  if (!(lambda > 0)) fail("{}: lambda must be positive, but is {}", request.op, lambda);
  return sample(request, 1, body, Scalar(lambda));
}

BernoulliDraw draw_bernoulli(const SampleRequest& request, double p) {
  if (!(p >= 0 && p <= 1)) fail("{}: the probability must be between 0 and 1, but is {}", request.op, p);
  const auto [seed, offset] = reserve(request, checked_numel(request.sizes, request.op));
  return {seed, offset, number(static_cast<int64_t>(std::ldexp(p, kDoubleDigits)))};
}

Tensor samples_of(const BernoulliDraw& draw, IntArrayRef sizes, Device device) {
  return RandomBits{sizes, device, draw.seed, draw.offset}.bits(kDoubleDigits) < draw.limit;
}

Array sample_bernoulli(const SampleRequest& request, double p) {
  constexpr auto body = [](const Tensor& seed, const Tensor& offset, const Tensor& limit, IntArrayRef sizes,
                           Device device,
                           Dtype dtype) { return samples_of({seed, offset, limit}, sizes, device).to(dtype); };
  const auto [seed, offset, limit] = draw_bernoulli(request, p);
  return fused_value(body, seed, offset, limit, request.sizes, request.device, request.dtype);
}

Array sample_bernoulli(const SampleRequest& request, const Tensor& p) {
  constexpr auto body = [](const RandomBits& random, Dtype /*dtype*/, const Tensor& p) {
    return random.fractions(kFloat64) < p;
  };
  check_floating(request.op, p);
  if (!broadcasts_to(p.sizes(), request.sizes)) {
    fail("{}: the probabilities' shape {} does not broadcast to {}", request.op, p.sizes(), request.sizes);
  }
  require_all(fused([](const Tensor& p) { return ((p >= 0) & (p <= 1)).all(); }, p.detach()),
              "{}: every probability must be between 0 and 1", request.op);
  return sample(request, 1, body, p);
}

Array sample_integers(const SampleRequest& request, int64_t from, std::optional<int64_t> to) {
  // A count of 2^63 or more wraps to 0 or below. A random word is then less than twice the count, so one unsigned
  // comparison and a subtraction give the remainder.
  constexpr auto body = [](const RandomBits& random, Dtype /*dtype*/, const Tensor& from, const Tensor& count,
                           bool wraps) {
    constexpr int64_t sign = std::numeric_limits<int64_t>::min();
    const Tensor word = random.array();
    return from + (wraps ? where((word ^ sign) < (count ^ sign), word, word - count) : remainder(word, count));
  };
  if (to && *to <= from) fail("{}: the range [{}, {}) is empty", request.op, from, *to);
  const int64_t most = last_exact_integer(request.dtype);
  const int64_t last = to ? *to - 1 : most;
  if (from < first_exact_integer(request.dtype) || std::max(from, last) > most) {
    fail("{}: {} does not hold every whole number from {} to {}", request.op, request.dtype, from, last);
  }
  const Scalar count = static_cast<uint64_t>(last) - static_cast<uint64_t>(from) + 1;
  return sample(request, 1, body, Scalar(from), count, count.toLong() <= 0);
}

}  // namespace astern::ops
