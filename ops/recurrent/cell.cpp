#include "ops/recurrent/cell.h"

#include "core/check.h"
#include "ops/common/autocast.h"
#include "ops/common/promotion.h"
#include "ops/recurrent/cell_gates.h"

namespace astern::ops {
namespace {

CellWeights cast_by(const Caster& cast, CellWeights weights) {
  for (Tensor* one : {&weights.input, &weights.state, &weights.input_bias, &weights.state_bias, &weights.projection})
    *one = cast(*one);
  return weights;
}

}  // namespace

Cell::Cell(std::string_view op, CellKind kind, const CellWeights& weights, const Tensor& input, const CellState& state)
    : kind_(kind), weights_(weights) {
  // Under autocast the weights are converted once, for all the steps.
  if (const Caster cast{"linear", input}) weights_ = cast_by(cast, weights);
  const auto check = [&](std::string_view role, const Tensor& weight, IntArrayRef sizes) {
    if (array_of(weight, op).sizes() != sizes || !can_be_multiplied(weight, input.dtype())) {
      fail("{}: for a {} input of shape {} and a state of shape {}, {} must have shape {}, but is {} of shape {}", op,
           input.dtype(), input.sizes(), state[0].sizes(), role, sizes, weight.dtype(), weight.sizes());
    }
  };
  const int64_t hidden = state.back().size(1), width = state[0].size(1), rows = num_gates(kind) * hidden;
  check("weight_ih", weights_.input, {rows, input.size(-1)});
  check("weight_hh", weights_.state, {rows, weights_.projection.defined() ? width : hidden});
  if (weights_.input_bias.defined()) check("bias_ih", weights_.input_bias, {rows});
  if (weights_.state_bias.defined()) check("bias_hh", weights_.state_bias, {rows});
  if (weights_.projection.defined()) {
    check("weight_hr", weights_.projection, {width, hidden});
    projection_ = weights_.projection.t();
  } else if (width != hidden) {
    fail("{}: with no projection, h and c must have one shape, but have {} and {}", op, state[0].sizes(),
         state[1].sizes());
  }
  state_weight_ = weights_.state.t();
  if (kind != CellKind::kGru && weights_.state_bias.defined()) {
    weights_.input_bias =
        weights_.input_bias.defined() ? weights_.input_bias + weights_.state_bias : weights_.state_bias;
  }
}

Tensor Cell::from_input(const Tensor& input) const {
  return linear(input.contiguous(), weights_.input, weights_.input_bias);
}

CellState Cell::step(const Tensor& from_input, const CellState& state) const {
  const Tensor& h = state[0];
  if (kind_ == CellKind::kGru) {
    return {gru_gates(
        from_input, weights_.state_bias.defined() ? addmm(weights_.state_bias, h, state_weight_) : mm(h, state_weight_),
        h)};
  }
  const Tensor sums = addmm(from_input, h, state_weight_);
  if (kind_ != CellKind::kLstm) return {kind_ == CellKind::kTanh ? sums.tanh() : sums.relu()};
  CellState next = lstm_gates(sums, state[1]);
  if (projection_.defined()) next[0] = mm(next[0], projection_);
  return next;
}

void check_state(std::string_view op, CellKind kind, const CellState& state, const Tensor& input, IntArrayRef leading) {
  check_floating(op, input);
  const size_t count = kind == CellKind::kLstm ? 2 : 1;
  if (state.size() != count) fail("{}: the state must be {} tensors, but is {}", op, count, state.size());
  for (const Tensor& part : state) {
    const IntArrayRef sizes = array_of(part, op).sizes();
    if (sizes.size() != leading.size() + 1 || sizes.slice(0, leading.size()) != leading) {
      fail("{}: for an input of shape {}, the state's shape must be {} and then its width, but is {}", op,
           input.sizes(), leading, sizes);
    }
    if (!can_be_multiplied(part, input.dtype())) {
      fail("{}: the state is {}, but the input is {}. Convert one with to()", op, part.dtype(), input.dtype());
    }
  }
}

CellState run_cell(std::string_view op, CellKind kind, const CellWeights& weights, const Tensor& input,
                   const CellState& state) {
  if (const Caster cast{"rnn", input}) return run_cell(op, kind, cast_by(cast, weights), cast(input), cast(state));
  if (array_of(input, op).dim() != 2) {
    fail("{}: the input must be [batch, features], but has shape {}", op, input.sizes());
  }
  check_state(op, kind, state, input, input.size(0));
  const Cell cell(op, kind, weights, input, state);
  return cell.step(cell.from_input(input), state);
}

}  // namespace astern::ops
