// One recurrent cell with its weights.
#pragma once

#include <string_view>
#include <vector>

#include "ops/common/prelude.h"

namespace astern::ops {

enum class CellKind : uint8_t { kLstm, kGru, kTanh, kRelu };

constexpr int64_t num_gates(CellKind kind) { return kind == CellKind::kLstm ? 4 : kind == CellKind::kGru ? 3 : 1; }

/// `{h}`, or for an LSTM `{h, c}`.
using CellState = std::vector<Tensor>;

/// The two biases and the projection may be undefined.
struct CellWeights {
  Tensor input;
  Tensor state;
  Tensor input_bias = {};
  Tensor state_bias = {};
  Tensor projection = {};
};

/// A time step is split into `from_input` and `step`, so that the input's part can be computed for a whole sequence in
/// one matrix product.
class Cell {
 public:
  /// Throws, naming `op`, unless the weights suit inputs like `input`, of `[..., features]`, and states like `state`,
  /// each of `[batch, width]`.
  Cell(std::string_view op, CellKind kind, const CellWeights& weights, const Tensor& input, const CellState& state);

  /// What `input` contributes to the gates.
  Tensor from_input(const Tensor& input) const;
  /// Computes the next state. `from_input` is one time step's slice of what `from_input()` returned.
  CellState step(const Tensor& from_input, const CellState& state) const;

  bool is_plain_lstm() const { return kind_ == CellKind::kLstm && !projection_.defined(); }
  /// The input's bias includes the state's, except in a GRU, where that passes through the reset gate.
  const CellWeights& weights() const { return weights_; }

 private:
  CellKind kind_;
  CellWeights weights_;
  // These two are transposed once, so that every step's gradient goes to the same node.
  Tensor state_weight_;
  Tensor projection_;
};

/// Throws, naming `op`, unless `state` has as many tensors as `kind` needs, each with `input`'s dtype and the shape
/// `[leading..., width]`.
void check_state(std::string_view op, CellKind kind, const CellState& state, const Tensor& input, IntArrayRef leading);

/// One whole step on `[batch, features]`, with its arguments checked.
CellState run_cell(std::string_view op, CellKind kind, const CellWeights& weights, const Tensor& input,
                   const CellState& state);

}  // namespace astern::ops
