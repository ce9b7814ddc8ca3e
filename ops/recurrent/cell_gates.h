// The pointwise part of a gated cell's step, as one node. Backward computes the gates again, rather than saving them.
// All tensors are matrices with a row for each sample, of one dtype and of sizes that fit.
#pragma once

#include <vector>

#include "ops/common/prelude.h"

namespace astern::ops {

/// The next `{h, c}`. `sums` holds what goes into the four gates, side by side.
std::vector<Tensor> lstm_gates(const Tensor& sums, const Tensor& c);

struct LstmGradients {
  std::vector<Tensor> gates;  // The four parts of that of `sums`.
  Tensor c;
};
/// In plain ops, for the caller to fuse. One of the results' gradients may be undefined.
LstmGradients lstm_gate_gradients(const Tensor& h_grad, const Tensor& c_grad, const Tensor& sums, const Tensor& c);

/// The next `h`. `from_input` and `from_state` hold what the input and `h` contribute to the three gates.
Tensor gru_gates(const Tensor& from_input, const Tensor& from_state, const Tensor& h);

}  // namespace astern::ops
