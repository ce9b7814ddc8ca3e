// Stacked recurrent layers. They take `[steps, batch, input_size]`, or with `batch_first`, `[batch, steps,
// input_size]`, and give the last layer's outputs, with both directions side by side, and the final state. A state is
// `[num_layers * directions, batch, hidden_size]`, and starts as zeros by default. Dropout applies between layers.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <optional>
#include <tuple>
#include <variant>
#include <vector>

#include "astern/nn/arg.h"
#include "astern/nn/module.h"
#include "astern/nn/packed_sequence.h"
#include "astern/nn/tags.h"

#pragma GCC visibility push(default)
namespace astern::nn {

/// Making the layer throws unless `hidden_size` and `num_layers` are at least 1, and `dropout` is from 0 to 1. The
/// layer reads them only then.
struct RNNOptions {
  using nonlinearity_t = std::variant<enumtype::kTanh, enumtype::kReLU>;
  RNNOptions(int64_t input_size, int64_t hidden_size) : input_size_(input_size), hidden_size_(hidden_size) {}

  ASTERN_ARG(int64_t, input_size);
  ASTERN_ARG(int64_t, hidden_size);
  ASTERN_ARG(int64_t, num_layers) = 1;
  ASTERN_ARG(bool, bias) = true;
  ASTERN_ARG(bool, batch_first) = false;
  ASTERN_ARG(double, dropout) = 0;
  ASTERN_ARG(bool, bidirectional) = false;
  ASTERN_ARG(nonlinearity_t, nonlinearity) = kTanh;
};

/// As `RNNOptions`, with no choice of nonlinearity.
struct LSTMOptions {
  LSTMOptions(int64_t input_size, int64_t hidden_size) : input_size_(input_size), hidden_size_(hidden_size) {}

  ASTERN_ARG(int64_t, input_size);
  ASTERN_ARG(int64_t, hidden_size);
  ASTERN_ARG(int64_t, num_layers) = 1;
  ASTERN_ARG(bool, bias) = true;
  ASTERN_ARG(bool, batch_first) = false;
  ASTERN_ARG(double, dropout) = 0;
  ASTERN_ARG(bool, bidirectional) = false;
  /// If it is not 0, each `h` is projected to this width, which must be below `hidden_size`.
  ASTERN_ARG(int64_t, proj_size) = 0;
};

/// As `RNNOptions`, with no choice of nonlinearity.
struct GRUOptions {
  GRUOptions(int64_t input_size, int64_t hidden_size) : input_size_(input_size), hidden_size_(hidden_size) {}

  ASTERN_ARG(int64_t, input_size);
  ASTERN_ARG(int64_t, hidden_size);
  ASTERN_ARG(int64_t, num_layers) = 1;
  ASTERN_ARG(bool, bias) = true;
  ASTERN_ARG(bool, batch_first) = false;
  ASTERN_ARG(double, dropout) = 0;
  ASTERN_ARG(bool, bidirectional) = false;
};

namespace detail {

/// The options of any of the three, as a layer keeps them.
struct RNNOptionsBase {
  using rnn_options_base_mode_t =
      std::variant<enumtype::kLSTM, enumtype::kGRU, enumtype::kRNN_TANH, enumtype::kRNN_RELU>;
  RNNOptionsBase(rnn_options_base_mode_t mode, int64_t input_size, int64_t hidden_size)
      : mode_(mode), input_size_(input_size), hidden_size_(hidden_size) {}

  ASTERN_ARG(rnn_options_base_mode_t, mode);
  ASTERN_ARG(int64_t, input_size);
  ASTERN_ARG(int64_t, hidden_size);
  ASTERN_ARG(int64_t, num_layers) = 1;
  ASTERN_ARG(bool, bias) = true;
  ASTERN_ARG(bool, batch_first) = false;
  ASTERN_ARG(double, dropout) = 0;
  ASTERN_ARG(bool, bidirectional) = false;
  ASTERN_ARG(int64_t, proj_size) = 0;
};

/// What the three share. The parameters of layer 0 are `weight_ih_l0`, `weight_hh_l0`, `bias_ih_l0`, `bias_hh_l0` and
/// `weight_hr_l0`; those of the second direction end in `_reverse`.
class RecurrentLayers {
 public:
  /// Draws the parameters anew, uniformly within `1 / sqrt(hidden_size)` of zero.
  void reset_parameters();
  /// The parameters, in order.
  std::vector<Tensor> all_weights() const { return flat_weights_; }
  /// The weights are used where they lie, so there is nothing to move.
  void flatten_parameters() {}

  RNNOptionsBase options_base;  ///< What `forward` reads, rather than the layer's `options`.

 protected:
  using State = std::vector<Tensor>;  // `{h}` or `{h, c}`. If `h` is undefined, zeros.

  explicit RecurrentLayers(const RNNOptionsBase& options) : options_base(options) {}

  void register_in(Module& module);
  void print(std::ostream& out) const;
  /// These give the output, and replace `state` by the final one.
  Tensor run(const Tensor& input, State& state, bool training) const;
  utils::rnn::PackedSequence run(const utils::rnn::PackedSequence& input, State& state, bool training) const;

  std::vector<Tensor> flat_weights_;
};

}  // namespace detail

/// `h = nonlinearity(W_ih x + b_ih + W_hh h + b_hh)`.
class RNNImpl : public Cloneable<RNNImpl>, public detail::RecurrentLayers {
 public:
  RNNImpl(int64_t input_size, int64_t hidden_size) : RNNImpl(RNNOptions(input_size, hidden_size)) {}
  explicit RNNImpl(const RNNOptions& options);

  std::tuple<Tensor, Tensor> forward(const Tensor& input, const Tensor& hx = {});
  /// For sequences that differ in length. States are in the batch's order before packing. Hooks see its `data()`.
  std::tuple<utils::rnn::PackedSequence, Tensor> forward_with_packed_input(const utils::rnn::PackedSequence& input,
                                                                           const Tensor& hx = {});

  void reset() override;
  void pretty_print(std::ostream& out) const override;

  RNNOptions options;
};
ASTERN_MODULE(RNN);

/// Gated recurrent units.
class GRUImpl : public Cloneable<GRUImpl>, public detail::RecurrentLayers {
 public:
  GRUImpl(int64_t input_size, int64_t hidden_size) : GRUImpl(GRUOptions(input_size, hidden_size)) {}
  explicit GRUImpl(const GRUOptions& options);

  std::tuple<Tensor, Tensor> forward(const Tensor& input, const Tensor& hx = {});
  /// For sequences that differ in length. States are in the batch's order before packing. Hooks see its `data()`.
  std::tuple<utils::rnn::PackedSequence, Tensor> forward_with_packed_input(const utils::rnn::PackedSequence& input,
                                                                           const Tensor& hx = {});

  void reset() override;
  void pretty_print(std::ostream& out) const override;

  GRUOptions options;
};
ASTERN_MODULE(GRU);

/// Long short-term memory. Its state is `(h, c)`.
class LSTMImpl : public Cloneable<LSTMImpl>, public detail::RecurrentLayers {
 public:
  LSTMImpl(int64_t input_size, int64_t hidden_size) : LSTMImpl(LSTMOptions(input_size, hidden_size)) {}
  explicit LSTMImpl(const LSTMOptions& options);

  std::tuple<Tensor, std::tuple<Tensor, Tensor>> forward(const Tensor& input,
                                                         const std::optional<std::tuple<Tensor, Tensor>>& hx = {});
  /// For sequences that differ in length. States are in the batch's order before packing. Hooks see its `data()`.
  std::tuple<utils::rnn::PackedSequence, std::tuple<Tensor, Tensor>> forward_with_packed_input(
      const utils::rnn::PackedSequence& input, const std::optional<std::tuple<Tensor, Tensor>>& hx = {});

  void reset() override;
  void pretty_print(std::ostream& out) const override;

  LSTMOptions options;
};
ASTERN_MODULE(LSTM);

}  // namespace astern::nn
#pragma GCC visibility pop
