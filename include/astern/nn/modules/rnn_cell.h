// One step of a recurrent layer: from `[batch, input_size]` and a state of `[batch, hidden_size]`, by default zeros, to
// the next state. The batch dimension may be left out.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <optional>
#include <tuple>
#include <variant>

#include "astern/nn/arg.h"
#include "astern/nn/module.h"
#include "astern/nn/tags.h"

#pragma GCC visibility push(default)
namespace astern::nn {

/// The widths of the input and of the state. `bias` stands for both biases.
struct RNNCellOptions {
  using nonlinearity_t = std::variant<enumtype::kTanh, enumtype::kReLU>;
  RNNCellOptions(int64_t input_size, int64_t hidden_size) : input_size_(input_size), hidden_size_(hidden_size) {}

  ASTERN_ARG(int64_t, input_size);
  ASTERN_ARG(int64_t, hidden_size);
  ASTERN_ARG(bool, bias) = true;
  ASTERN_ARG(nonlinearity_t, nonlinearity) = kTanh;
};

/// As `RNNCellOptions`, with no choice of nonlinearity.
struct LSTMCellOptions {
  LSTMCellOptions(int64_t input_size, int64_t hidden_size) : input_size_(input_size), hidden_size_(hidden_size) {}

  ASTERN_ARG(int64_t, input_size);
  ASTERN_ARG(int64_t, hidden_size);
  ASTERN_ARG(bool, bias) = true;
};

/// As `RNNCellOptions`, with no choice of nonlinearity.
struct GRUCellOptions {
  GRUCellOptions(int64_t input_size, int64_t hidden_size) : input_size_(input_size), hidden_size_(hidden_size) {}

  ASTERN_ARG(int64_t, input_size);
  ASTERN_ARG(int64_t, hidden_size);
  ASTERN_ARG(bool, bias) = true;
};

namespace detail {

/// A cell's parameters. Each has `hidden_size` rows for each gate, and the biases may be undefined.
class CellParameters {
 public:
  /// Draws them anew, uniformly within `1 / sqrt(hidden_size)` of zero.
  void reset_parameters();

  Tensor weight_ih;  ///< `[gates * hidden_size, input_size]`.
  Tensor weight_hh;  ///< `[gates * hidden_size, hidden_size]`.
  Tensor bias_ih;    ///< `[gates * hidden_size]`.
  Tensor bias_hh;    ///< `[gates * hidden_size]`.

 protected:
  void register_in(Module& module, int64_t gates, int64_t input_size, int64_t hidden_size, bool bias);
};

}  // namespace detail

/// `nonlinearity(W_ih x + b_ih + W_hh h + b_hh)`, which counts as one gate.
class RNNCellImpl : public Cloneable<RNNCellImpl>, public detail::CellParameters {
 public:
  RNNCellImpl(int64_t input_size, int64_t hidden_size) : RNNCellImpl(RNNCellOptions(input_size, hidden_size)) {}
  explicit RNNCellImpl(const RNNCellOptions& options);

  Tensor forward(const Tensor& input, const Tensor& hx = {});

  void reset() override;
  void pretty_print(std::ostream& out) const override;

  RNNCellOptions options;
};
ASTERN_MODULE(RNNCell);

/// One step of a `GRU`, with three gates.
class GRUCellImpl : public Cloneable<GRUCellImpl>, public detail::CellParameters {
 public:
  GRUCellImpl(int64_t input_size, int64_t hidden_size) : GRUCellImpl(GRUCellOptions(input_size, hidden_size)) {}
  explicit GRUCellImpl(const GRUCellOptions& options);

  Tensor forward(const Tensor& input, const Tensor& hx = {});

  void reset() override;
  void pretty_print(std::ostream& out) const override;

  GRUCellOptions options;
};
ASTERN_MODULE(GRUCell);

/// One step of an `LSTM`, with four gates. It takes and gives the state `(h, c)`.
class LSTMCellImpl : public Cloneable<LSTMCellImpl>, public detail::CellParameters {
 public:
  LSTMCellImpl(int64_t input_size, int64_t hidden_size) : LSTMCellImpl(LSTMCellOptions(input_size, hidden_size)) {}
  explicit LSTMCellImpl(const LSTMCellOptions& options);

  std::tuple<Tensor, Tensor> forward(const Tensor& input, const std::optional<std::tuple<Tensor, Tensor>>& hx = {});

  void reset() override;
  void pretty_print(std::ostream& out) const override;

  LSTMCellOptions options;
};
ASTERN_MODULE(LSTMCell);

}  // namespace astern::nn
#pragma GCC visibility pop
