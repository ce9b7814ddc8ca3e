// Giving parameters their first values. A name that ends in `_` overwrites the tensor, unseen by autograd, and returns
// it.
#pragma once

#include <cstdint>
#include <tuple>
#include <variant>

#include "astern/engine/tensor.h"
#include "astern/nn/tags.h"

namespace astern::nn::init {

using FanModeType = std::variant<enumtype::kFanIn, enumtype::kFanOut>;
using NonlinearityType =
    std::variant<enumtype::kLinear, enumtype::kConv1D, enumtype::kConv2D, enumtype::kConv3D, enumtype::kConvTranspose1D,
                 enumtype::kConvTranspose2D, enumtype::kConvTranspose3D, enumtype::kSigmoid, enumtype::kTanh,
                 enumtype::kReLU, enumtype::kLeakyReLU>;

/// The factor by which weights must grow to make up for the nonlinearity. `param` is `kLeakyReLU`'s negative slope.
double calculate_gain(NonlinearityType nonlinearity, double param = 0.01);

/// How many inputs feed each output, and the reverse, for a weight of shape `[outputs, inputs, ...]`.
std::tuple<int64_t, int64_t> _calculate_fan_in_and_fan_out(const Tensor& tensor);

Tensor constant_(Tensor tensor, const Scalar& value);
Tensor zeros_(Tensor tensor);
Tensor ones_(Tensor tensor);
Tensor uniform_(Tensor tensor, double low = 0, double high = 1);
Tensor normal_(Tensor tensor, double mean = 0, double std = 1);

/// The weights of a linear layer, and of a convolution, that pass on as many of their inputs as they can, unchanged.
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
