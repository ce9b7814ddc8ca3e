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

Tensor uniform_(Tensor tensor, double low = 0, double high = 1);

/// Uniform about zero, with standard deviation `calculate_gain(nonlinearity, a) / sqrt(fan)`.
Tensor kaiming_uniform_(Tensor tensor, double a = 0, FanModeType mode = kFanIn,
                        NonlinearityType nonlinearity = kLeakyReLU);

}  // namespace astern::nn::init
