// Recurrent networks with their weights as arguments; `nn::LSTM` and its kin hold the weights too. An LSTM's state is
// the list `{h, c}`. Weights hold their gates one below the other: input, forget, cell and output for an LSTM, and
// reset, update and new for a GRU.
#pragma once

#include <string_view>
#include <tuple>

#include "astern/engine/tensor.h"

#pragma GCC visibility push(default)
namespace astern {

// One step, from an input of `[batch, features]` and a state of `[batch, hidden]` to the next state.

/// `w_ih` is `[gates * hidden, features]`, `w_hh` is `[gates * hidden, hidden]`, and a bias is `[gates * hidden]`. An
/// LSTM has four gates, a GRU three, and the others one.
std::tuple<Tensor, Tensor> lstm_cell(const Tensor& input, TensorList hx, const Tensor& w_ih, const Tensor& w_hh,
                                     const optional<Tensor>& b_ih = {}, const optional<Tensor>& b_hh = {});
Tensor gru_cell(const Tensor& input, const Tensor& hx, const Tensor& w_ih, const Tensor& w_hh,
                const optional<Tensor>& b_ih = {}, const optional<Tensor>& b_hh = {});
Tensor rnn_tanh_cell(const Tensor& input, const Tensor& hx, const Tensor& w_ih, const Tensor& w_hh,
                     const optional<Tensor>& b_ih = {}, const optional<Tensor>& b_hh = {});
Tensor rnn_relu_cell(const Tensor& input, const Tensor& hx, const Tensor& w_ih, const Tensor& w_hh,
                     const optional<Tensor>& b_ih = {}, const optional<Tensor>& b_hh = {});

// Stacked layers over `[steps, batch, features]`, or with `batch_first`, `[batch, steps, features]`. They give the last
// layer's outputs and the final state. A state is `[layers * directions, batch, hidden]`. For each layer and direction,
// `params` holds `w_ih` and `w_hh`, then any biases, then the projection of an LSTM whose `h` is narrower than its `c`.
// Dropout applies between layers.

/// The outputs, which hold both directions side by side in their last dimension; then `h`; and for `lstm`, `c`.
std::tuple<Tensor, Tensor, Tensor> lstm(const Tensor& input, TensorList hx, TensorList params, bool has_biases,
                                        int64_t num_layers, double dropout, bool train, bool bidirectional,
                                        bool batch_first);
std::tuple<Tensor, Tensor> gru(const Tensor& input, const Tensor& hx, TensorList params, bool has_biases,
                               int64_t num_layers, double dropout, bool train, bool bidirectional, bool batch_first);
std::tuple<Tensor, Tensor> rnn_tanh(const Tensor& input, const Tensor& hx, TensorList params, bool has_biases,
                                    int64_t num_layers, double dropout, bool train, bool bidirectional,
                                    bool batch_first);
std::tuple<Tensor, Tensor> rnn_relu(const Tensor& input, const Tensor& hx, TensorList params, bool has_biases,
                                    int64_t num_layers, double dropout, bool train, bool bidirectional,
                                    bool batch_first);

/// Stacks sequences of `[steps, ...]` as `[longest, batch, ...]`, or with `batch_first`, `[batch, longest, ...]`. The
/// shorter ones are filled on the "right" or the "left".
Tensor pad_sequence(TensorList sequences, bool batch_first = false, double padding_value = 0,
                    std::string_view padding_side = "right");

}  // namespace astern
#pragma GCC visibility pop
