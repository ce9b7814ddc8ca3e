// Layers that turn scores along `dim` into probabilities, or into their logarithms.
#pragma once

#include <cstdint>
#include <optional>

#include "astern/nn/arg.h"
#include "astern/nn/stateless.h"

#pragma GCC visibility push(default)
namespace astern::nn {

/// The dimension along which the probabilities sum to 1. It has no default.
struct SoftmaxOptions {
  SoftmaxOptions(int64_t dim) : dim_(dim) {}

  ASTERN_ARG(int64_t, dim);
};
using SoftminOptions = SoftmaxOptions;
using LogSoftmaxOptions = SoftmaxOptions;

/// Each keeps its input's shape. `Softmin` is `Softmax` of `-input`.
ASTERN_STATELESS_MODULE(Softmax, SoftmaxOptions, const Tensor& input);
ASTERN_STATELESS_MODULE(Softmin, SoftminOptions, const Tensor& input);
ASTERN_STATELESS_MODULE(LogSoftmax, LogSoftmaxOptions, const Tensor& input);
/// Along the channels of `[channels, height, width]`, or of a batch of those.
ASTERN_STATELESS_MODULE(Softmax2d, void, const Tensor& input);

namespace functional {

/// As `SoftmaxOptions`, with a choice of dtype.
struct SoftmaxFuncOptions {
  SoftmaxFuncOptions(int64_t dim) : dim_(dim) {}

  ASTERN_ARG(int64_t, dim);
  /// What the input is first converted to.
  ASTERN_ARG(std::optional<Dtype>, dtype);
};
using SoftminFuncOptions = SoftmaxFuncOptions;
using LogSoftmaxFuncOptions = SoftmaxFuncOptions;

/// `exp(input)`, divided by its sum along `dim`.
Tensor softmax(const Tensor& input, const SoftmaxFuncOptions& options);
/// `softmax` of `-input`.
Tensor softmin(const Tensor& input, const SoftminFuncOptions& options);
/// The logarithm of `softmax`, which stays finite where that would round to 0.
Tensor log_softmax(const Tensor& input, const LogSoftmaxFuncOptions& options);

/// For `gumbel_softmax`.
struct GumbelSoftmaxFuncOptions {
  /// The temperature. The lower it is, the nearer a sample is to one-hot.
  ASTERN_ARG(double, tau) = 1;
  /// Whether to give one-hot values, with the gradient of the soft sample.
  ASTERN_ARG(bool, hard) = false;
  /// The dimension of the classes.
  ASTERN_ARG(int, dim) = -1;
};

/// A differentiable sample of the classes that `logits` weigh.
Tensor gumbel_softmax(const Tensor& logits, const GumbelSoftmaxFuncOptions& options = {});

}  // namespace functional
}  // namespace astern::nn
#pragma GCC visibility pop
