// Activation layers. Each is the function of its name in `functional`, below, and that is the op of the same name in
// astern/engine/ops/activations.h, which says what the options mean. With `inplace`, the result overwrites the input.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>

#include "astern/nn/arg.h"
#include "astern/nn/stateless.h"

#pragma GCC visibility push(default)
namespace astern::nn {

/// Element by element, with no options. `Sigmoid` and `Tanh` have no form in `functional`; use the ops.
ASTERN_STATELESS_MODULE(Sigmoid, void, const Tensor& input);
ASTERN_STATELESS_MODULE(LogSigmoid, void, const Tensor& input);
ASTERN_STATELESS_MODULE(Tanh, void, const Tensor& input);
ASTERN_STATELESS_MODULE(Tanhshrink, void, const Tensor& input);
ASTERN_STATELESS_MODULE(Softsign, void, const Tensor& input);
ASTERN_STATELESS_MODULE(SiLU, void, const Tensor& input);
ASTERN_STATELESS_MODULE(Mish, void, const Tensor& input);

/// `max(input, 0)`.
struct ReLUOptions {
  ReLUOptions(bool inplace = false) : inplace_(inplace) {}

  ASTERN_ARG(bool, inplace);
};
ASTERN_STATELESS_MODULE(ReLU, ReLUOptions, const Tensor& input);

/// The input, clamped to `[0, 6]`.
struct ReLU6Options {
  ReLU6Options(bool inplace = false) : inplace_(inplace) {}

  ASTERN_ARG(bool, inplace);
};
ASTERN_STATELESS_MODULE(ReLU6, ReLU6Options, const Tensor& input);

/// `input * negative_slope` where the input is not positive, and the input elsewhere.
struct LeakyReLUOptions {
  ASTERN_ARG(double, negative_slope) = 0.01;
  ASTERN_ARG(bool, inplace) = false;
};
ASTERN_STATELESS_MODULE(LeakyReLU, LeakyReLUOptions, const Tensor& input);

/// `LeakyReLU` with each slope drawn between `lower` and `upper` while training, and otherwise halfway between them.
struct RReLUOptions {
  ASTERN_ARG(double, lower) = 1.0 / 8;
  ASTERN_ARG(double, upper) = 1.0 / 3;
  ASTERN_ARG(bool, inplace) = false;
};
ASTERN_STATELESS_MODULE(RReLU, RReLUOptions, const Tensor& input);

/// How many slopes `PReLU` learns, and where they start.
struct PReLUOptions {
  /// 1, or the number of channels.
  ASTERN_ARG(int64_t, num_parameters) = 1;
  /// The first value of each slope.
  ASTERN_ARG(double, init) = 0.25;
};

/// `LeakyReLU` with learnt slopes: one for all, or one for each channel, which is dimension 1.
class PReLUImpl : public Cloneable<PReLUImpl> {
 public:
  explicit PReLUImpl(const PReLUOptions& options = {});

  Tensor forward(const Tensor& input);

  void reset() override;
  void pretty_print(std::ostream& out) const override;

  PReLUOptions options;
  Tensor weight;  ///< `[num_parameters]`.
};
ASTERN_MODULE(PReLU);

/// The input where it is positive, and `alpha * expm1(input)` elsewhere.
struct ELUOptions {
  ASTERN_ARG(double, alpha) = 1;
  ASTERN_ARG(bool, inplace) = false;
};
ASTERN_STATELESS_MODULE(ELU, ELUOptions, const Tensor& input);

/// The input where it is positive, and `alpha * expm1(input / alpha)` elsewhere.
struct CELUOptions {
  ASTERN_ARG(double, alpha) = 1;
  ASTERN_ARG(bool, inplace) = false;
};
ASTERN_STATELESS_MODULE(CELU, CELUOptions, const Tensor& input);

/// A scaled `ELU`, whose fixed constants keep unit variance.
struct SELUOptions {
  SELUOptions(bool inplace = false) : inplace_(inplace) {}

  ASTERN_ARG(bool, inplace);
};
ASTERN_STATELESS_MODULE(SELU, SELUOptions, const Tensor& input);

/// The input times its standard normal distribution function.
struct GELUOptions {
  /// "none" or "tanh".
  ASTERN_ARG(std::string, approximate) = "none";
};
ASTERN_STATELESS_MODULE(GELU, GELUOptions, const Tensor& input);

/// The first half of the input along `dim`, whose size must be even, times the sigmoid of the second.
struct GLUOptions {
  GLUOptions(int64_t dim = -1) : dim_(dim) {}

  ASTERN_ARG(int64_t, dim);
};
ASTERN_STATELESS_MODULE(GLU, GLUOptions, const Tensor& input);

/// `log1p(exp(beta * input)) / beta`, or the input where `beta * input > threshold`.
struct SoftplusOptions {
  ASTERN_ARG(double, beta) = 1;
  ASTERN_ARG(double, threshold) = 20;
};
ASTERN_STATELESS_MODULE(Softplus, SoftplusOptions, const Tensor& input);

/// The bounds of the result.
struct HardtanhOptions {
  ASTERN_ARG(double, min_val) = -1;
  ASTERN_ARG(double, max_val) = 1;
  ASTERN_ARG(bool, inplace) = false;
};

/// Clamps each element to `[min_val, max_val]`.
class HardtanhImpl : public Cloneable<HardtanhImpl> {
 public:
  /// Throws unless `min_val < max_val`.
  explicit HardtanhImpl(const HardtanhOptions& options = {});

  Tensor forward(const Tensor& input);

  void reset() override;
  void pretty_print(std::ostream& out) const override;

  HardtanhOptions options;
};
ASTERN_MODULE(Hardtanh);

/// 0 within `lambda` of it, and the input elsewhere.
struct HardshrinkOptions {
  HardshrinkOptions(double lambda = 0.5) : lambda_(lambda) {}

  ASTERN_ARG(double, lambda);
};
ASTERN_STATELESS_MODULE(Hardshrink, HardshrinkOptions, const Tensor& input);

/// Moves each element towards 0 by `lambda`, and stops there.
struct SoftshrinkOptions {
  SoftshrinkOptions(double lambda = 0.5) : lambda_(lambda) {}

  ASTERN_ARG(double, lambda);
};
ASTERN_STATELESS_MODULE(Softshrink, SoftshrinkOptions, const Tensor& input);

/// Neither number has a default.
struct ThresholdOptions {
  ThresholdOptions(double threshold, double value) : threshold_(threshold), value_(value) {}

  ASTERN_ARG(double, threshold);
  ASTERN_ARG(double, value);
  ASTERN_ARG(bool, inplace) = false;
};

/// `value` where `input <= threshold`, and the input elsewhere.
class ThresholdImpl : public detail::Stateless<ThresholdImpl, ThresholdOptions> {
 public:
  using Stateless::Stateless;
  ThresholdImpl(double threshold, double value);

  Tensor forward(const Tensor& input);
  void pretty_print(std::ostream& out) const override;
};
ASTERN_MODULE(Threshold);

namespace functional {

/// These functions take their layers' options.
using ReLUFuncOptions = ReLUOptions;
using ReLU6FuncOptions = ReLU6Options;
using LeakyReLUFuncOptions = LeakyReLUOptions;
using ELUFuncOptions = ELUOptions;
using CELUFuncOptions = CELUOptions;
using SELUFuncOptions = SELUOptions;
using GELUFuncOptions = GELUOptions;
using GLUFuncOptions = GLUOptions;
using SoftplusFuncOptions = SoftplusOptions;
using HardtanhFuncOptions = HardtanhOptions;
using HardshrinkFuncOptions = HardshrinkOptions;
using SoftshrinkFuncOptions = SoftshrinkOptions;
using ThresholdFuncOptions = ThresholdOptions;

/// As `RReLUOptions`. Slopes are drawn only with `training`, which is off by default.
struct RReLUFuncOptions {
  ASTERN_ARG(double, lower) = 1.0 / 8;
  ASTERN_ARG(double, upper) = 1.0 / 3;
  ASTERN_ARG(bool, training) = false;
  ASTERN_ARG(bool, inplace) = false;
};

/// `log(sigmoid(input))`, without overflow.
Tensor logsigmoid(const Tensor& input);
/// `input - tanh(input)`.
Tensor tanhshrink(const Tensor& input);
/// `input / (1 + abs(input))`.
Tensor softsign(const Tensor& input);
/// `input * sigmoid(input)`.
Tensor silu(const Tensor& input);
/// `input * tanh(softplus(input))`.
Tensor mish(const Tensor& input);

/// What the layers of these names compute. With `inplace`, they overwrite `input` and return it.
Tensor relu(const Tensor& input, const ReLUFuncOptions& options = {});
Tensor relu6(const Tensor& input, const ReLU6FuncOptions& options = {});
Tensor leaky_relu(const Tensor& input, const LeakyReLUFuncOptions& options = {});
Tensor rrelu(const Tensor& input, const RReLUFuncOptions& options = {});
Tensor prelu(const Tensor& input, const Tensor& weight);
Tensor elu(const Tensor& input, const ELUFuncOptions& options = {});
Tensor celu(const Tensor& input, const CELUFuncOptions& options = {});
Tensor selu(const Tensor& input, const SELUFuncOptions& options = {});
Tensor gelu(const Tensor& input, const GELUFuncOptions& options = {});
Tensor glu(const Tensor& input, const GLUFuncOptions& options = {});
Tensor softplus(const Tensor& input, const SoftplusFuncOptions& options = {});
Tensor hardtanh(const Tensor& input, const HardtanhFuncOptions& options = {});
Tensor hardshrink(const Tensor& input, const HardshrinkFuncOptions& options = {});
Tensor softshrink(const Tensor& input, const SoftshrinkFuncOptions& options = {});
Tensor threshold(const Tensor& input, const ThresholdFuncOptions& options);

}  // namespace functional
}  // namespace astern::nn
#pragma GCC visibility pop
