#include <cmath>

#include "astern/engine/ops/counting.h"
#include "ops/common/elementwise.h"
#include "ops/complex/on_complex.h"
#include "ops/indexing/gather_scatter.h"
#include "ops/random/sampling.h"

namespace astern {

using namespace ops;

namespace {

using OptionalGenerator = const std::optional<Generator>&;
using Sampler = FunctionRef<Array(const SampleRequest&)>;

Tensor sampled_like(std::string_view op, const Tensor& model, const TensorOptions& options,
                    std::optional<MemoryFormat> format, Sampler sampler) {
  const Array& array = array_of(model, op);
  const Dtype dtype = dtype_from(op, options, array.dtype());
  const Layout layout = layout_like(op, array, format);
  const Array samples = sampler({op, layout.sizes, dtype, device_from(op, options, array.device()), std::nullopt});
  // The samples are independent and identically distributed, so any dense layout over them will do.
  return new_leaf(samples.view(layout), options);
}

Tensor& resample(const char* node, std::string_view op, const Tensor& target, OptionalGenerator generator,
                 Sampler sampler) {
  return update(op, target, {}, [&](const Tensor& old) {
    return differentiable(node, sampler({op, old.sizes(), old.scalar_type(), old.device(), generator}), zero_wrt(old));
  });
}

Tensor& resample_integers(const char* node, const Tensor& target, int64_t from, std::optional<int64_t> to,
                          OptionalGenerator generator) {
  return resample(node, "random_", target, generator,
                  [&](const SampleRequest& request) { return sample_integers(request, from, to); });
}

Array shifted_normal(const Tensor& mean, const Tensor& std, OptionalGenerator generator) {
  constexpr auto body = [](const Tensor& unit, const Tensor& mean, const Tensor& std) { return unit * std + mean; };
  const Dims sizes = common_sizes("normal", {&mean, &std});
  require_all(std >= 0, "normal: every standard deviation must be at least 0");
  const Dtype dtype = promoted("normal", {&mean, &std});
  const Device device = prim::map_device({&array_of(mean), &array_of(std)});
  return compose("normal", dtype, body, wrap(sample_normal({"normal", sizes, dtype, device, generator}, 0, 1)), mean,
                 std);
}

SampleRequest request_like(std::string_view op, const Tensor& model, OptionalGenerator generator) {
  const Array& array = array_of(model, op);
  return {op, array.sizes(), array.dtype(), array.device(), generator};
}

SampleRequest request_new(std::string_view op, IntArrayRef sizes, const TensorOptions& options,
                          OptionalGenerator generator, Dtype fallback = get_default_dtype()) {
  return {op, sizes, dtype_from(op, options, fallback), device_from(op, options), generator};
}

}  // namespace

Tensor rand(IntArrayRef size, TensorOptions options) { return rand(size, std::nullopt, options); }

Tensor rand(IntArrayRef size, OptionalGenerator generator, TensorOptions options) {
  if (isComplexType(options.dtype()))
    return as_complex(rand(on_complex::followed_by(size, 2), generator, on_complex::options(options)));
  return new_leaf(sample_uniform(request_new("rand", size, options, generator), 0, 1), options);
}

Tensor rand_like(const Tensor& self, TensorOptions options, std::optional<MemoryFormat> format) {
  return sampled_like("rand_like", self, options, format,
                      [](const SampleRequest& request) { return sample_uniform(request, 0, 1); });
}

Tensor randn(IntArrayRef size, TensorOptions options) { return randn(size, std::nullopt, options); }

Tensor randn(IntArrayRef size, OptionalGenerator generator, TensorOptions options) {
  if (isComplexType(options.dtype()))
    return as_complex(
        normal(0, std::sqrt(0.5), on_complex::followed_by(size, 2), generator, on_complex::options(options)));
  return new_leaf(sample_normal(request_new("randn", size, options, generator), 0, 1), options);
}

Tensor randn_like(const Tensor& self, TensorOptions options, std::optional<MemoryFormat> format) {
  return sampled_like("randn_like", self, options, format,
                      [](const SampleRequest& request) { return sample_normal(request, 0, 1); });
}

Tensor randint(int64_t high, IntArrayRef size, TensorOptions options) { return randint(0, high, size, options); }

Tensor randint(int64_t high, IntArrayRef size, OptionalGenerator generator, TensorOptions options) {
  return randint(0, high, size, generator, options);
}

Tensor randint(int64_t low, int64_t high, IntArrayRef size, TensorOptions options) {
  return randint(low, high, size, std::nullopt, options);
}

Tensor randint(int64_t low, int64_t high, IntArrayRef size, OptionalGenerator generator, TensorOptions options) {
  return new_leaf(sample_integers(request_new("randint", size, options, generator, kInt64), low, high), options);
}

Tensor randint_like(const Tensor& self, int64_t high, TensorOptions options, std::optional<MemoryFormat> format) {
  return randint_like(self, 0, high, options, format);
}

Tensor randint_like(const Tensor& self, int64_t low, int64_t high, TensorOptions options,
                    std::optional<MemoryFormat> format) {
  return sampled_like("randint_like", self, options, format,
                      [&](const SampleRequest& request) { return sample_integers(request, low, high); });
}

Tensor randperm(int64_t n, TensorOptions options) { return randperm(n, std::nullopt, options); }

Tensor randperm(int64_t n, OptionalGenerator generator, TensorOptions options) {
  const Dtype dtype = dtype_from("randperm", options, kInt64);
  checked_numel({n}, "randperm");
  if (n - 1 > last_exact_integer(dtype)) fail("randperm: {} does not hold every whole number below {}", dtype, n);
  const Tensor keys =
      wrap(sample_integers({"randperm", {n}, kInt64, device_from("randperm", options), generator}, 0, std::nullopt));
  return new_leaf(array_of(keys.argsort().to(dtype)), options);
}

Tensor normal(double mean, double std, IntArrayRef size, OptionalGenerator generator, TensorOptions options) {
  return new_leaf(sample_normal(request_new("normal", size, options, generator), mean, std), options);
}

Tensor normal(const Tensor& mean, double std, OptionalGenerator generator) {
  return differentiable("NormalBackward1", shifted_normal(mean, number(std), generator), zero_wrt(mean));
}

Tensor normal(double mean, const Tensor& std, OptionalGenerator generator) {
  return differentiable("NormalBackward2", shifted_normal(number(mean), std, generator), zero_wrt(std));
}

Tensor normal(const Tensor& mean, const Tensor& std, OptionalGenerator generator) {
  return differentiable("NormalBackward3", shifted_normal(mean, std, generator), {zero_wrt(mean), zero_wrt(std)});
}

Tensor bernoulli(const Tensor& self, OptionalGenerator generator) {
  return differentiable("BernoulliBackward0", sample_bernoulli(request_like("bernoulli", self, generator), self),
                        zero_wrt(self));
}

Tensor bernoulli(const Tensor& self, double p, OptionalGenerator generator) {
  return wrap(sample_bernoulli(request_like("bernoulli", self, generator), p));
}

Tensor multinomial(const Tensor& weights, int64_t num_samples, bool replacement, OptionalGenerator generator) {
  constexpr std::string_view op = "multinomial";
  check_floating(op, weights);
  if (weights.dim() == 0 || weights.dim() > 2)
    fail("multinomial: expected a vector or a matrix, but got shape {}", weights.sizes());
  if (num_samples <= 0 || weights.size(-1) < (replacement ? 1 : num_samples)) {
    fail("multinomial: cannot draw {} samples {} replacement from shape {}", num_samples,
         replacement ? "with" : "without", weights.sizes());
  }
  constexpr auto are_valid = [](const Tensor& odds) {
    const Tensor totals = odds.sum(-1, true, kFloat64);
    return ((odds >= 0) & (totals > 0) & totals.isfinite()).all();
  };
  // Each category waits for a time whose rate is its weight, and the first to arrive are drawn.
  constexpr auto race = [](const Tensor& odds, const Tensor& waits, int64_t count) {
    return std::get<1>((waits * odds.sum(-1, true, kFloat64) / odds.abs()).topk(count, -1, false));
  };
  constexpr auto look_up = [](const Tensor& odds, const Tensor& fractions) {
    const Tensor ends = odds.cumsum(-1, kFloat64);
    return searchsorted(ends / ends.slice(-1, -1), fractions, false, true);
  };
  const Tensor odds = weights.detach();
  require_all(fused(are_valid, odds),
              "multinomial: the weights must be finite and not negative, and no row may be all zeros");
  Dims sizes = odds.sizes();
  if (replacement) sizes.back() = num_samples;
  const SampleRequest request{op, sizes, kFloat64, odds.device(), generator};
  return replacement ? fused(look_up, odds, wrap(sample_uniform(request, 0, 1)))
                     : fused(race, odds, wrap(sample_exponential(request, 1)), num_samples);
}

Tensor RandomMethods::multinomial(int64_t num_samples, bool replacement, OptionalGenerator generator) const {
  return astern::multinomial(self(this), num_samples, replacement, generator);
}

Tensor RandomMethods::bernoulli(OptionalGenerator generator) const { return astern::bernoulli(self(this), generator); }
Tensor RandomMethods::bernoulli(double p, OptionalGenerator generator) const {
  return astern::bernoulli(self(this), p, generator);
}

Tensor& RandomMethods::uniform_(double from, double to, OptionalGenerator generator) const {
  return resample("UniformBackward0", "uniform_", self(this), generator,
                  [&](const SampleRequest& request) { return sample_uniform(request, from, to); });
}

Tensor& RandomMethods::normal_(double mean, double std, OptionalGenerator generator) const {
  return resample("NormalBackward0", "normal_", self(this), generator,
                  [&](const SampleRequest& request) { return sample_normal(request, mean, std); });
}

Tensor& RandomMethods::exponential_(double lambda, OptionalGenerator generator) const {
  return resample("ExponentialBackward0", "exponential_", self(this), generator,
                  [&](const SampleRequest& request) { return sample_exponential(request, lambda); });
}

Tensor& RandomMethods::bernoulli_(double p, OptionalGenerator generator) const {
  return resample("BernoulliBackward2", "bernoulli_", self(this), generator,
                  [&](const SampleRequest& request) { return sample_bernoulli(request, p); });
}

Tensor& RandomMethods::bernoulli_(const Tensor& p, OptionalGenerator generator) const {
  return update("bernoulli_", self(this), {&p}, [&](const Tensor& old) {
    return differentiable("BernoulliBackward1", sample_bernoulli(request_like("bernoulli_", old, generator), p),
                          {zero_wrt(old), zero_wrt(p)});
  });
}

Tensor& RandomMethods::random_(int64_t from, std::optional<int64_t> to, OptionalGenerator generator) const {
  return resample_integers("RandomBackward0", self(this), from, to, generator);
}

Tensor& RandomMethods::random_(int64_t to, OptionalGenerator generator) const {
  return resample_integers("RandomBackward1", self(this), 0, to, generator);
}

Tensor& RandomMethods::random_(OptionalGenerator generator) const {
  return resample_integers("RandomBackward2", self(this), 0, std::nullopt, generator);
}

}  // namespace astern
