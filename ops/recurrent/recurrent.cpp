#include "astern/engine/ops/recurrent.h"

#include "core/check.h"
#include "ops/recurrent/rnn_layers.h"

namespace astern {

using namespace ops;

namespace {

CellWeights weights_of(const Tensor& w_ih, const Tensor& w_hh, const optional<Tensor>& b_ih,
                       const optional<Tensor>& b_hh) {
  return {w_ih, w_hh, b_ih.value_or(Tensor()), b_hh.value_or(Tensor())};
}

std::tuple<Tensor, Tensor> output_and_state(const RnnResult& done) { return {done.output, done.state[0]}; }

}  // namespace

std::tuple<Tensor, Tensor> lstm_cell(const Tensor& input, TensorList hx, const Tensor& w_ih, const Tensor& w_hh,
                                     const optional<Tensor>& b_ih, const optional<Tensor>& b_hh) {
  const CellState next = run_cell("lstm_cell", CellKind::kLstm, weights_of(w_ih, w_hh, b_ih, b_hh), input, hx.vec());
  return {next[0], next[1]};
}

Tensor gru_cell(const Tensor& input, const Tensor& hx, const Tensor& w_ih, const Tensor& w_hh,
                const optional<Tensor>& b_ih, const optional<Tensor>& b_hh) {
  return run_cell("gru_cell", CellKind::kGru, weights_of(w_ih, w_hh, b_ih, b_hh), input, {hx})[0];
}

Tensor rnn_tanh_cell(const Tensor& input, const Tensor& hx, const Tensor& w_ih, const Tensor& w_hh,
                     const optional<Tensor>& b_ih, const optional<Tensor>& b_hh) {
  return run_cell("rnn_tanh_cell", CellKind::kTanh, weights_of(w_ih, w_hh, b_ih, b_hh), input, {hx})[0];
}

Tensor rnn_relu_cell(const Tensor& input, const Tensor& hx, const Tensor& w_ih, const Tensor& w_hh,
                     const optional<Tensor>& b_ih, const optional<Tensor>& b_hh) {
  return run_cell("rnn_relu_cell", CellKind::kRelu, weights_of(w_ih, w_hh, b_ih, b_hh), input, {hx})[0];
}

std::tuple<Tensor, Tensor, Tensor> lstm(const Tensor& input, TensorList hx, TensorList params, bool has_biases,
                                        int64_t num_layers, double dropout, bool train, bool bidirectional,
                                        bool batch_first) {
  const RnnSpec network{"lstm", CellKind::kLstm, params, has_biases, num_layers, dropout, train, bidirectional};
  const RnnResult done = unroll(network, input, hx.vec(), batch_first);
  return {done.output, done.state[0], done.state[1]};
}

std::tuple<Tensor, Tensor> gru(const Tensor& input, const Tensor& hx, TensorList params, bool has_biases,
                               int64_t num_layers, double dropout, bool train, bool bidirectional, bool batch_first) {
  const RnnSpec network{"gru", CellKind::kGru, params, has_biases, num_layers, dropout, train, bidirectional};
  return output_and_state(unroll(network, input, {hx}, batch_first));
}

std::tuple<Tensor, Tensor> rnn_tanh(const Tensor& input, const Tensor& hx, TensorList params, bool has_biases,
                                    int64_t num_layers, double dropout, bool train, bool bidirectional,
                                    bool batch_first) {
  const RnnSpec network{"rnn_tanh", CellKind::kTanh, params, has_biases, num_layers, dropout, train, bidirectional};
  return output_and_state(unroll(network, input, {hx}, batch_first));
}

std::tuple<Tensor, Tensor> rnn_relu(const Tensor& input, const Tensor& hx, TensorList params, bool has_biases,
                                    int64_t num_layers, double dropout, bool train, bool bidirectional,
                                    bool batch_first) {
  const RnnSpec network{"rnn_relu", CellKind::kRelu, params, has_biases, num_layers, dropout, train, bidirectional};
  return output_and_state(unroll(network, input, {hx}, batch_first));
}

Tensor pad_sequence(TensorList sequences, bool batch_first, double padding_value, std::string_view padding_side) {
  if (sequences.empty()) fail("pad_sequence: the list of sequences is empty");
  if (padding_side != "right" && padding_side != "left") {
    fail(R"(pad_sequence: padding_side must be "right" or "left", but is "{}")", padding_side);
  }
  int64_t longest = 0;
  for (const Tensor& sequence : sequences) {
    const IntArrayRef sizes = array_of(sequence, "pad_sequence").sizes();
    if (sizes.empty() || sizes.slice(1) != sequences[0].sizes().slice(1)) {
      fail("pad_sequence: expected [steps, ...] with only the steps differing, but got shapes {} and {}",
           sequences[0].sizes(), sizes);
    }
    longest = std::max(longest, sizes[0]);
  }
  std::vector<Tensor> padded = sequences.vec();
  for (Tensor& sequence : padded) {
    Dims amounts(2 * sequence.dim());
    amounts[amounts.size() - (padding_side == "left" ? 2 : 1)] = longest - sequence.size(0);
    sequence = constant_pad_nd(sequence.to(sequences[0].dtype()), amounts, padding_value);
  }
  return stack(padded, batch_first ? 0 : 1);
}

}  // namespace astern
