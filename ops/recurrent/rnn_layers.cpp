// Sequences are cut into steps by one op and joined by one, since a slice for each step would cost a gradient of the
// whole sequence's size for each.
#include "ops/recurrent/rnn_layers.h"

#include <algorithm>

#include "astern/engine/ops/dropout.h"
#include "core/check.h"
#include "ops/common/autocast.h"
#include "ops/recurrent/lstm_layer.h"

namespace astern::ops {
namespace {

// How steps lie in a tensor: along its first dimension, or with `batch_sizes`, as runs of rows.
struct SequenceLayout {
  std::vector<Tensor> cut(const Tensor& x) const {
    return batch_sizes.empty() ? x.unbind() : x.split_with_sizes(batch_sizes);
  }
  Tensor join(TensorList steps) const { return batch_sizes.empty() ? stack(steps) : cat(steps); }

  IntArrayRef batch_sizes;
};

// The states of the samples from `start` up to `end`.
CellState samples(CellState state, int64_t start, int64_t end) {
  if (end - start == state[0].size(0)) return state;
  for (Tensor& part : state) part = part.slice(0, start, end);
  return state;
}

// Applies `join` to the states' `h` tensors and, for an LSTM, to their `c` tensors.
template <class Join>
CellState joined(const std::vector<CellState>& states, Join join) {
  CellState whole(states[0].size());
  for (size_t part = 0; part < whole.size(); ++part) {
    std::vector<Tensor> pieces(states.size());
    for (size_t i = 0; i < states.size(); ++i) pieces[i] = states[i][part];
    whole[part] = join(pieces);
  }
  return whole;
}

CellState concatenated(const std::vector<CellState>& states) {
  return states.size() == 1 ? states[0] : joined(states, [](TensorList pieces) { return cat(pieces); });
}

// Going forward, sequences end one after another, and leave their final states behind.
RnnResult run_forward(const Cell& cell, const SequenceLayout& layout, const Tensor& input, CellState state) {
  std::vector<Tensor> outputs = layout.cut(cell.from_input(input));
  std::vector<CellState> finals;
  for (Tensor& step : outputs) {
    const int64_t active = step.size(0), before = state[0].size(0);
    if (active < before) finals.push_back(samples(state, active, before));
    state = cell.step(step, samples(std::move(state), 0, active));
    step = state[0];
  }
  finals.push_back(std::move(state));
  std::ranges::reverse(finals);
  return {layout.join(outputs), concatenated(finals)};
}

// In reverse, sequences begin one after another, each from its initial state.
RnnResult run_in_reverse(const Cell& cell, const SequenceLayout& layout, const Tensor& input,
                         const CellState& initial) {
  std::vector<Tensor> outputs = layout.cut(cell.from_input(input));
  CellState state = samples(initial, 0, outputs.back().size(0));
  for (auto step = outputs.rbegin(); step != outputs.rend(); ++step) {
    const int64_t active = step->size(0), before = state[0].size(0);
    if (active > before) state = concatenated({state, samples(initial, before, active)});
    state = cell.step(*step, state);
    *step = state[0];
  }
  return {layout.join(outputs), state};
}

RnnResult run_layer(const Cell& cell, const SequenceLayout& layout, const Tensor& input, const CellState& initial,
                    bool is_reversed) {
  const bool is_one_op =
      cell.is_plain_lstm() && layout.batch_sizes.empty() && input.numel() > 0 && initial[0].numel() > 0;
  if (const Caster cast{is_one_op ? "lstm" : "rnn", input})
    return run_layer(cell, layout, cast(input), cast(initial), is_reversed);
  if (!is_one_op)
    return is_reversed ? run_in_reverse(cell, layout, input, initial) : run_forward(cell, layout, input, initial);
  const std::vector<Tensor> done = lstm_layer(input, cell.weights(), initial, is_reversed);
  return {done[0], {done[0][is_reversed ? 0 : -1], done[1]}};
}

// Each cell's initial state.
std::vector<CellState> unstacked(const CellState& state) {
  std::vector<CellState> states(state[0].size(0));
  for (const Tensor& part : state) {
    const std::vector<Tensor> pieces = part.unbind();
    for (size_t i = 0; i < states.size(); ++i) states[i].push_back(pieces[i]);
  }
  return states;
}

// Each cell's weights.
std::vector<CellWeights> grouped_weights(const RnnSpec& network, size_t cells, bool projects) {
  const size_t each = 2 + (network.has_biases ? 2 : 0) + (projects ? 1 : 0);
  if (network.weights.size() != cells * each) {
    fail("{}: expected {} weights for each of {} cells, but got {} in all", network.op, each, cells,
         network.weights.size());
  }
  std::vector<CellWeights> groups;
  for (const Tensor* own = network.weights.begin(); own != network.weights.end(); own += each) {
    groups.push_back({own[0], own[1], network.has_biases ? own[2] : Tensor(), network.has_biases ? own[3] : Tensor(),
                      projects ? own[each - 1] : Tensor()});
  }
  return groups;
}

RnnResult run_layers(const RnnSpec& network, const SequenceLayout& layout, Tensor x, const CellState& state) {
  std::vector<CellState> states = unstacked(state);
  const std::vector<CellWeights> weights =
      grouped_weights(network, states.size(), state[0].size(2) != state.back().size(2));
  size_t next = 0;
  const auto run = [&](bool is_reversed) {
    const size_t i = next++;
    RnnResult done =
        run_layer(Cell(network.op, network.kind, weights[i], x, states[i]), layout, x, states[i], is_reversed);
    states[i] = std::move(done.state);
    return done.output;
  };
  for (int64_t layer = 0; layer < network.layers; ++layer) {
    if (layer > 0) x = dropout(x, network.dropout, network.training);
    const Tensor forward = run(/*is_reversed=*/false);
    x = network.bidirectional ? cat({forward, run(/*is_reversed=*/true)}, -1) : forward;
  }
  return {x, joined(states, [](TensorList pieces) { return stack(pieces); })};
}

void check_network(const RnnSpec& network, const Tensor& input, const CellState& state, int64_t batch) {
  if (network.layers < 1 || network.layers > std::ssize(network.weights)) {
    fail("{}: cannot make {} layers from {} weights", network.op, network.layers, network.weights.size());
  }
  if (!(network.dropout >= 0 && network.dropout <= 1)) {
    fail("{}: dropout must be between 0 and 1, but is {}", network.op, network.dropout);
  }
  check_state(network.op, network.kind, state, input, {network.layers * (network.bidirectional ? 2 : 1), batch});
}

}  // namespace

RnnResult unroll(const RnnSpec& network, const Tensor& input, const CellState& state, bool batch_first) {
  if (array_of(input, network.op).dim() != 3 || input.size(batch_first ? 1 : 0) == 0) {
    fail("{}: the input must be {}, with at least one step, but has shape {}", network.op,
         batch_first ? "[batch, steps, features]" : "[steps, batch, features]", input.sizes());
  }
  check_network(network, input, state, input.size(batch_first ? 0 : 1));
  RnnResult done = run_layers(network, {}, batch_first ? input.transpose(0, 1) : input, state);
  if (batch_first) done.output = done.output.transpose(0, 1);
  return done;
}

RnnResult unroll_packed(const RnnSpec& network, const Tensor& rows, IntArrayRef batch_sizes, const CellState& state) {
  if (array_of(rows, network.op).dim() != 2) {
    fail("{}: a packed input's data must be [rows, features], but has shape {}", network.op, rows.sizes());
  }
  check_network(network, rows, state, batch_sizes[0]);
  return run_layers(network, {batch_sizes}, rows, state);
}

}  // namespace astern::ops
