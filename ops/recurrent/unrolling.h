// Running stacked recurrent cells over sequences.
#pragma once

#include "ops/recurrent/cell.h"

namespace astern::ops {

/// A network, with its weights listed as `astern::lstm` takes them.
struct Recurrence {
  std::string_view op;
  CellKind kind;
  TensorList weights;
  bool has_biases;
  int64_t layers;
  double dropout;
  bool training;
  bool bidirectional;
};

struct Unrolled {
  Tensor output;  // Arranged as the input is.
  CellState state;
};

/// For sequences of one length: `[steps, batch, features]`, or `[batch, steps, features]`. Each tensor of the state is
/// `[layers * directions, batch, width]`.
Unrolled unroll(const Recurrence& network, const Tensor& input, const CellState& state, bool batch_first);

/// For sequences that are sorted from longest to shortest. `rows` holds one step after another, with `batch_sizes[t]`
/// rows for step `t`. Those are at least one, none larger than the one before, and add up to the number of rows.
Unrolled unroll_packed(const Recurrence& network, const Tensor& rows, IntArrayRef batch_sizes, const CellState& state);

}  // namespace astern::ops
