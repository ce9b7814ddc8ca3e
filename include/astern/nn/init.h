// Giving parameters their first values. A name that ends in `_` overwrites the tensor, unseen by autograd, and returns
// it.
#pragma once

#include <cstdint>
#include <tuple>
#include <variant>

#include "astern/engine/tensor.h"
#include "astern/nn/tags.h"

#pragma GCC visibility push(default)
namespace astern::nn::init {

/// Whether to keep the variance of the activations (`kFanIn`) or of the gradients (`kFanOut`).
using FanModeType = std::variant<enumtype::kFanIn, enumtype::kFanOut>;
/// What follows the layer. All but `kTanh`, `kReLU` and `kLeakyReLU` have a gain of 1.
using NonlinearityType =
    std::variant<enumtype::kLinear, enumtype::kConv1D, enumtype::kConv2D, enumtype::kConv3D, enumtype::kConvTranspose1D,
                 enumtype::kConvTranspose2D, enumtype::kConvTranspose3D, enumtype::kSigmoid, enumtype::kTanh,
                 enumtype::kReLU, enumtype::kLeakyReLU>;

/// The factor by which weights must grow to make up for the nonlinearity. `param` is `kLeakyReLU`'s negative slope.
double calculate_gain(NonlinearityType nonlinearity, double param = 0.01);

/// How many inputs feed each output, and the reverse, for a weight of shape `[outputs, inputs, ...]`. It throws for
/// fewer than two dimensions, and so do the `kaiming` and `xavier` functions.
std::tuple<int64_t, int64_t> _calculate_fan_in_and_fan_out(const Tensor& tensor);

/// One value throughout.
Tensor constant_(Tensor tensor, const Scalar& value);
Tensor zeros_(Tensor tensor);
Tensor ones_(Tensor tensor);
/// Independent draws from the default generator.
Tensor uniform_(Tensor tensor, double low = 0, double high = 1);
Tensor normal_(Tensor tensor, double mean = 0, double std = 1);

/// The weights of a linear layer, and of a convolution, that pass on as many of their inputs as they can, unchanged.
/// `eye_` throws unless there are 2 dimensions, and `dirac_` unless there are 3 to 5.
Tensor eye_(Tensor matrix);
Tensor dirac_(Tensor tensor);

/// About zero, with standard deviation `calculate_gain(nonlinearity, a) / sqrt(fan)`.
Tensor kaiming_uniform_(Tensor tensor, double a = 0, FanModeType mode = kFanIn,
                        NonlinearityType nonlinearity = kLeakyReLU);
Tensor kaiming_normal_(Tensor tensor, double a = 0, FanModeType mode = kFanIn,
                       NonlinearityType nonlinearity = kLeakyReLU);

/// About zero, with standard deviation `gain * sqrt(2 / (fan_in + fan_out))`.
Tensor xavier_uniform_(Tensor tensor, double gain = 1.0);
Tensor xavier_normal_(Tensor tensor, double gain = 1.0);

/// A random matrix with orthonormal rows, or columns if those are fewer, times `gain`. Dimensions after the first count
/// as one.
Tensor orthogonal_(Tensor tensor, double gain = 1.0);

/// A matrix that is normal about zero, but for a share `sparsity` of each column, rounded up, which is zero.
Tensor sparse_(Tensor tensor, double sparsity, double std = 0.01);

}  // namespace astern::nn::init
#pragma GCC visibility pop
