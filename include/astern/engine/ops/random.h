// Random tensors. Each call advances its generator, or else the default one. No gradient flows through a sample.
#pragma once

#include <cstdint>
#include <optional>

#include "astern/engine/forward.h"
#include "astern/engine/generator.h"

#pragma GCC visibility push(default)
namespace astern {

/// Uniform on `[0, 1)`.
Tensor rand(IntArrayRef size, TensorOptions options = {});
Tensor rand(IntArrayRef size, const std::optional<Generator>& generator, TensorOptions options = {});
Tensor rand_like(const Tensor& self, TensorOptions options = {}, std::optional<MemoryFormat> format = std::nullopt);

/// Standard normal.
Tensor randn(IntArrayRef size, TensorOptions options = {});
Tensor randn(IntArrayRef size, const std::optional<Generator>& generator, TensorOptions options = {});
Tensor randn_like(const Tensor& self, TensorOptions options = {}, std::optional<MemoryFormat> format = std::nullopt);

/// Whole numbers, uniform on `[low, high)`. `low` is 0 if it is left out. `randint` gives int64 by default.
Tensor randint(int64_t high, IntArrayRef size, TensorOptions options = {});
Tensor randint(int64_t high, IntArrayRef size, const std::optional<Generator>& generator, TensorOptions options = {});
Tensor randint(int64_t low, int64_t high, IntArrayRef size, TensorOptions options = {});
Tensor randint(int64_t low, int64_t high, IntArrayRef size, const std::optional<Generator>& generator,
               TensorOptions options = {});
Tensor randint_like(const Tensor& self, int64_t high, TensorOptions options = {},
                    std::optional<MemoryFormat> format = std::nullopt);
Tensor randint_like(const Tensor& self, int64_t low, int64_t high, TensorOptions options = {},
                    std::optional<MemoryFormat> format = std::nullopt);

/// `0, ..., n - 1` in random order; int64 by default.
Tensor randperm(int64_t n, TensorOptions options = {});
Tensor randperm(int64_t n, const std::optional<Generator>& generator, TensorOptions options = {});

/// Normal. `std` must not be negative. Tensors broadcast.
Tensor normal(double mean, double std, IntArrayRef size, const std::optional<Generator>& generator = std::nullopt,
              TensorOptions options = {});
Tensor normal(const Tensor& mean, double std = 1, const std::optional<Generator>& generator = std::nullopt);
Tensor normal(double mean, const Tensor& std, const std::optional<Generator>& generator = std::nullopt);
Tensor normal(const Tensor& mean, const Tensor& std, const std::optional<Generator>& generator = std::nullopt);

/// 1 with the probability in `self`, or `p`, and otherwise 0; of `self`'s shape and dtype.
Tensor bernoulli(const Tensor& self, const std::optional<Generator>& generator = std::nullopt);
Tensor bernoulli(const Tensor& self, double p, const std::optional<Generator>& generator = std::nullopt);

/// int64 indices into the vector `weights`, or into each row of the matrix, drawn in proportion to the weights. Those
/// must be finite and not negative, and not all zero.
Tensor multinomial(const Tensor& weights, int64_t num_samples, bool replacement = false,
                   const std::optional<Generator>& generator = std::nullopt);

/// `bernoulli` and `multinomial` as methods, and the samplers that work in place.
class RandomMethods {
 public:
  Tensor bernoulli(const std::optional<Generator>& generator = std::nullopt) const;
  Tensor bernoulli(double p, const std::optional<Generator>& generator = std::nullopt) const;
  Tensor multinomial(int64_t num_samples, bool replacement = false,
                     const std::optional<Generator>& generator = std::nullopt) const;

  // These overwrite the tensor with samples. A range includes `from` but not `to`.

  /// For floating-point tensors. `lambda` is a rate, so the mean is `1 / lambda`.
  Tensor& uniform_(double from = 0, double to = 1, const std::optional<Generator>& generator = std::nullopt) const;
  Tensor& normal_(double mean = 0, double std = 1, const std::optional<Generator>& generator = std::nullopt) const;
  Tensor& exponential_(double lambda = 1, const std::optional<Generator>& generator = std::nullopt) const;
  /// 1 with probability `p`, and otherwise 0. A tensor `p` broadcasts to this one.
  Tensor& bernoulli_(double p = 0.5, const std::optional<Generator>& generator = std::nullopt) const;
  Tensor& bernoulli_(const Tensor& p, const std::optional<Generator>& generator = std::nullopt) const;

  /// Whole numbers: from 0 unless `from` is given, and with no `to`, up to where the dtype starts to miss some.
  Tensor& random_(const std::optional<Generator>& generator = std::nullopt) const;
  Tensor& random_(int64_t to, const std::optional<Generator>& generator = std::nullopt) const;
  Tensor& random_(int64_t from, std::optional<int64_t> to,
                  const std::optional<Generator>& generator = std::nullopt) const;
};

}  // namespace astern
#pragma GCC visibility pop
