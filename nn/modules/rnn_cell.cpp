#include "astern/nn/modules/rnn_cell.h"

#include <algorithm>
#include <cmath>
#include <ostream>

#include "astern/nn/init.h"
#include "core/check.h"
#include "ops/recurrent/cell.h"

namespace astern::nn {

using ops::CellKind;
using ops::CellState;

namespace {

// If `state[0]` is undefined, the state is zeros.
CellState take_step(const char* layer, CellKind kind, const detail::CellParameters& cell, const Tensor& input,
                    CellState state) {
  const int64_t rank = engine::array_of(input, layer).dim();
  if (rank != 1 && rank != 2) {
    fail("{}: the input must be [batch, features] or [features], but has shape {}", layer, input.sizes());
  }
  const Tensor batch = rank == 1 ? input.unsqueeze(0) : input;
  if (!state[0].defined()) {
    state.assign(state.size(), zeros({batch.size(0), cell.weight_hh.size(1)}, input.options()));
  } else if (rank == 1) {
    for (Tensor& part : state) part = part.unsqueeze(0);
  }
  state = ops::run_cell(layer, kind, {cell.weight_ih, cell.weight_hh, cell.bias_ih, cell.bias_hh}, batch, state);
  if (rank == 1) {
    for (Tensor& part : state) part = part.squeeze(0);
  }
  return state;
}

template <class Options>
void print_cell(std::ostream& out, const char* layer, const Options& options, const char* rest = "") {
  out << fmt::format("torch::nn::{}({}, {}{}{})", layer, options.input_size(), options.hidden_size(),
                     options.bias() ? "" : ", bias=false", rest);
}

bool uses_tanh(const RNNCellOptions& options) {
  return std::holds_alternative<enumtype::kTanh>(options.nonlinearity());
}

}  // namespace

void detail::CellParameters::register_in(Module& module, int64_t gates, int64_t input_size, int64_t hidden_size,
                                         bool bias) {
  if (input_size < 0 || hidden_size < 1) fail("recurrent cell: cannot map {} features to {}", input_size, hidden_size);
  checked_numel({gates, hidden_size, std::max(input_size, hidden_size)}, "recurrent cell");
  const int64_t rows = gates * hidden_size;
  weight_ih = module.register_parameter("weight_ih", empty({rows, input_size}));
  weight_hh = module.register_parameter("weight_hh", empty({rows, hidden_size}));
  bias_ih = module.register_parameter("bias_ih", bias ? empty({rows}) : Tensor());
  bias_hh = module.register_parameter("bias_hh", bias ? empty({rows}) : Tensor());
  reset_parameters();
}

void detail::CellParameters::reset_parameters() {
  const double bound = 1 / std::sqrt(weight_hh.size(1));
  for (const Tensor& parameter : {weight_ih, weight_hh, bias_ih, bias_hh}) {
    if (parameter.defined()) init::uniform_(parameter, -bound, bound);
  }
}

RNNCellImpl::RNNCellImpl(const RNNCellOptions& options) : options(options) { RNNCellImpl::reset(); }

void RNNCellImpl::reset() {
  register_in(*this, num_gates(CellKind::kTanh), options.input_size(), options.hidden_size(), options.bias());
}

Tensor RNNCellImpl::forward(const Tensor& input, const Tensor& hx) {
  if (detail::owes_hooks(*this)) return detail::call_with_hooks(*this, input, hx);
  return take_step("RNNCell", uses_tanh(options) ? CellKind::kTanh : CellKind::kRelu, *this, input, {hx})[0];
}

void RNNCellImpl::pretty_print(std::ostream& out) const {
  print_cell(out, "RNNCell", options, uses_tanh(options) ? "" : ", nonlinearity=kReLU");
}

GRUCellImpl::GRUCellImpl(const GRUCellOptions& options) : options(options) { GRUCellImpl::reset(); }

void GRUCellImpl::reset() {
  register_in(*this, num_gates(CellKind::kGru), options.input_size(), options.hidden_size(), options.bias());
}

Tensor GRUCellImpl::forward(const Tensor& input, const Tensor& hx) {
  if (detail::owes_hooks(*this)) return detail::call_with_hooks(*this, input, hx);
  return take_step("GRUCell", CellKind::kGru, *this, input, {hx})[0];
}

void GRUCellImpl::pretty_print(std::ostream& out) const { print_cell(out, "GRUCell", options); }

LSTMCellImpl::LSTMCellImpl(const LSTMCellOptions& options) : options(options) { LSTMCellImpl::reset(); }

void LSTMCellImpl::reset() {
  register_in(*this, num_gates(CellKind::kLstm), options.input_size(), options.hidden_size(), options.bias());
}

std::tuple<Tensor, Tensor> LSTMCellImpl::forward(const Tensor& input,
                                                 const std::optional<std::tuple<Tensor, Tensor>>& hx) {
  if (detail::owes_hooks(*this)) return detail::call_with_hooks(*this, input, hx);
  const auto [h, c] = hx.value_or(std::tuple<Tensor, Tensor>());
  const CellState next = take_step("LSTMCell", CellKind::kLstm, *this, input, {h, c});
  return {next[0], next[1]};
}

void LSTMCellImpl::pretty_print(std::ostream& out) const { print_cell(out, "LSTMCell", options); }

}  // namespace astern::nn
