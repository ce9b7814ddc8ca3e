// Running stacked recurrent cells over sequences.
#pragma once

#include "ops/recurrent/cell.h"

namespace astern::ops {

/// A network, with its weights listed as `astern::lstm` takes them.
struct RnnSpec {
  std::string_view op;
  CellKind kind;
  TensorList weights;
  bool has_biases;
  int64_t layers;
  double dropout;
  bool training;
  bool bidirectional;
};

struct RnnResult {
  Tensor output;  // It has the same arrangement of steps and samples as the input.
  CellState state;
};

/// Runs the network on sequences of equal length. `input` is `[steps, batch, features]`, or `[batch, steps, features]`.
/// Each tensor of the state is `[layers * directions, batch, width]`.
RnnResult unroll(const RnnSpec& network, const Tensor& input, const CellState& state, bool batch_first);

/// Runs the network on packed sequences, sorted from longest to shortest. `rows` holds one time step after another,
/// with `batch_sizes[t]` rows for step `t`. The batch sizes must be positive, never increase, and add up to the number
/// of rows.
RnnResult unroll_packed(const RnnSpec& network, const Tensor& rows, IntArrayRef batch_sizes, const CellState& state);

}  // namespace astern::ops
