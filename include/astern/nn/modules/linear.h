#pragma once

#include <cstdint>
#include <iosfwd>

#include "astern/nn/arg.h"
#include "astern/nn/module.h"

#pragma GCC visibility push(default)
namespace astern::nn {

/// The last size of the input and of the result, and whether a bias is learnt.
struct LinearOptions {
  LinearOptions(int64_t in_features, int64_t out_features) : in_features_(in_features), out_features_(out_features) {}

  ASTERN_ARG(int64_t, in_features);
  ASTERN_ARG(int64_t, out_features);
  ASTERN_ARG(bool, bias) = true;
};

/// Maps `[..., in_features]` to `[..., out_features]`, as `input @ weight.t() + bias`.
class LinearImpl : public Cloneable<LinearImpl> {
 public:
  LinearImpl(int64_t in_features, int64_t out_features) : LinearImpl(LinearOptions(in_features, out_features)) {}
  explicit LinearImpl(const LinearOptions& options);

  Tensor forward(const Tensor& input);

  /// Draws the parameters anew, uniformly within `1 / sqrt(in_features)` of zero.
  void reset_parameters();
  void reset() override;
  void pretty_print(std::ostream& out) const override;

  LinearOptions options;
  Tensor weight;  ///< `[out_features, in_features]`.
  Tensor bias;    ///< `[out_features]`, or undefined.
};
ASTERN_MODULE(Linear);

/// The last size of each input and of the result, and whether a bias is learnt.
struct BilinearOptions {
  BilinearOptions(int64_t in1_features, int64_t in2_features, int64_t out_features)
      : in1_features_(in1_features), in2_features_(in2_features), out_features_(out_features) {}

  ASTERN_ARG(int64_t, in1_features);
  ASTERN_ARG(int64_t, in2_features);
  ASTERN_ARG(int64_t, out_features);
  ASTERN_ARG(bool, bias) = true;
};

/// Maps `[..., in1_features]` and `[..., in2_features]` to `[..., out_features]`, by the op `bilinear`.
class BilinearImpl : public Cloneable<BilinearImpl> {
 public:
  BilinearImpl(int64_t in1_features, int64_t in2_features, int64_t out_features)
      : BilinearImpl(BilinearOptions(in1_features, in2_features, out_features)) {}
  explicit BilinearImpl(const BilinearOptions& options);

  Tensor forward(const Tensor& input1, const Tensor& input2);

  /// Draws the parameters anew, uniformly within `1 / sqrt(in1_features)` of zero.
  void reset_parameters();
  void reset() override;
  void pretty_print(std::ostream& out) const override;

  BilinearOptions options;
  Tensor weight;  ///< `[out_features, in1_features, in2_features]`.
  Tensor bias;    ///< `[out_features]`, or undefined.
};
ASTERN_MODULE(Bilinear);

namespace functional {

/// What those two compute. `bias` may be undefined.
Tensor linear(const Tensor& input, const Tensor& weight, const Tensor& bias = {});
Tensor bilinear(const Tensor& input1, const Tensor& input2, const Tensor& weight, const Tensor& bias = {});

}  // namespace functional
}  // namespace astern::nn
#pragma GCC visibility pop
