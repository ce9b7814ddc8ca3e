// Dropping elements at random, each with probability `p`. Unless `train`, these give their input itself. A name that
// ends in `_` writes the result to `self`.
#pragma once

#include "astern/engine/forward.h"

#pragma GCC visibility push(default)
namespace astern {

/// Dropped elements become 0, and the others are divided by `1 - p`.
Tensor dropout(const Tensor& input, double p, bool train);
Tensor& dropout_(const Tensor& self, double p, bool train);

/// For use after `selu`: dropped elements take its lower limit, and then all are moved so as to keep zero mean and unit
/// variance.
Tensor alpha_dropout(const Tensor& input, double p, bool train);
Tensor& alpha_dropout_(const Tensor& self, double p, bool train);

/// The same two for `[batch, channels, ...]`, dropping whole channels of each sample.
Tensor feature_dropout(const Tensor& input, double p, bool train);
Tensor& feature_dropout_(const Tensor& self, double p, bool train);
Tensor feature_alpha_dropout(const Tensor& input, double p, bool train);
Tensor& feature_alpha_dropout_(const Tensor& self, double p, bool train);

}  // namespace astern
#pragma GCC visibility pop
