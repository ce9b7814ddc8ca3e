#pragma once

#include "ops/recurrent/cell.h"

namespace astern::ops {

/// Runs an LSTM with no projection over `[steps, batch, features]`, as one node. The gradient of the state's weight is
/// then one matrix product, rather than a thin one for each step. `weights.input_bias` stands for both biases. Returns
/// every step's `h`, and the last `c`.
std::vector<Tensor> lstm_layer(const Tensor& input, const CellWeights& weights, const CellState& initial,
                               bool is_reversed);

}  // namespace astern::ops
