#include "astern/nn/modules/rnn.h"

#include <cmath>
#include <ostream>

#include "astern/nn/init.h"
#include "core/checked.h"
#include "core/function_ref.h"
#include "nn/host_values.h"
#include "ops/recurrent/rnn_layers.h"

namespace astern::nn {

using detail::RNNOptionsBase;
using ops::CellKind;
using ops::CellState;
using utils::rnn::PackedSequence;

namespace {

struct Mode {
  const char* layer;
  CellKind kind;
};

Mode mode_of(const RNNOptionsBase& options) {
  // The entries are in the order of the alternatives of `options.mode()`.
  constexpr Mode modes[] = {
      {"LSTM", CellKind::kLstm}, {"GRU", CellKind::kGru}, {"RNN", CellKind::kTanh}, {"RNN", CellKind::kRelu}};
  return modes[options.mode().index()];
}

template <class Options>
RNNOptionsBase base_of(RNNOptionsBase::rnn_options_base_mode_t mode, const Options& options) {
  return RNNOptionsBase(mode, options.input_size(), options.hidden_size())
      .num_layers(options.num_layers())
      .bias(options.bias())
      .batch_first(options.batch_first())
      .dropout(options.dropout())
      .bidirectional(options.bidirectional());
}

int64_t directions(const RNNOptionsBase& options) { return options.bidirectional() ? 2 : 1; }

// The width of `h`.
int64_t output_size(const RNNOptionsBase& options) {
  return options.proj_size() > 0 ? options.proj_size() : options.hidden_size();
}

void check_options(const RNNOptionsBase& options) {
  const char* layer = mode_of(options).layer;
  if (options.input_size() < 0 || options.hidden_size() < 1 || options.num_layers() < 1) {
    fail("{}: cannot make {} layers from {} features to {}", layer, options.num_layers(), options.input_size(),
         options.hidden_size());
  }
  check_count(layer, options.num_layers(), "layers", kMostLayers);
  if (options.proj_size() < 0 || options.proj_size() >= options.hidden_size()) {
    fail("{}: proj_size must be from 0 to below hidden_size, {}, but is {}", layer, options.hidden_size(),
         options.proj_size());
  }
  checked_numel({ops::num_gates(mode_of(options).kind), options.hidden_size(), output_size(options)}, layer);
  if (!(options.dropout() >= 0 && options.dropout() <= 1)) {
    fail("{}: dropout must be between 0 and 1, but is {}", layer, options.dropout());
  }
}

ops::RnnSpec network_of(const RNNOptionsBase& options, TensorList weights, bool training) {
  const auto [layer, kind] = mode_of(options);
  return {
      layer, kind, weights, options.bias(), options.num_layers(), options.dropout(), training, options.bidirectional()};
}

void fill_with_zeros(CellState& state, const RNNOptionsBase& options, int64_t batch, const Tensor& input) {
  for (size_t i = 0; i < state.size(); ++i) {
    const int64_t width = i == 0 ? output_size(options) : options.hidden_size();
    state[i] = zeros({options.num_layers() * directions(options), batch, width}, input.options());
  }
}

// Puts the samples in this order, if there is one.
void reorder(std::string_view layer, CellState& state, const Tensor& order) {
  if (!order.defined()) return;
  for (Tensor& part : state) {
    if (engine::array_of(part, layer).dim() != 3 || part.size(1) != order.numel()) {
      fail("{}: a state of shape {} does not suit a batch of {} sequences", layer, part.sizes(), order.numel());
    }
    part = part.index_select(1, order);
  }
}

CellState state_of(const std::optional<std::tuple<Tensor, Tensor>>& hx) {
  return hx ? CellState{std::get<0>(*hx), std::get<1>(*hx)} : CellState(2);
}

}  // namespace

namespace detail {

void RecurrentLayers::register_in(Module& module) {
  const RNNOptionsBase& options = options_base;
  check_options(options);
  const int64_t rows = ops::num_gates(mode_of(options).kind) * options.hidden_size(), width = output_size(options);
  flat_weights_.clear();
  for (int64_t layer = 0; layer < options.num_layers(); ++layer) {
    for (int64_t direction = 0; direction < directions(options); ++direction) {
      const auto add = [&](const char* role, IntArrayRef sizes) {
        checked_numel(sizes, mode_of(options).layer);
        const std::string name = fmt::format("{}_l{}{}", role, layer, direction == 0 ? "" : "_reverse");
        flat_weights_.push_back(module.register_parameter(name, empty(sizes)));
      };
      add("weight_ih", {rows, layer == 0 ? options.input_size() : width * directions(options)});
      add("weight_hh", {rows, width});
      if (options.bias()) {
        add("bias_ih", {rows});
        add("bias_hh", {rows});
      }
      if (options.proj_size() > 0) add("weight_hr", {width, options.hidden_size()});
    }
  }
  reset_parameters();
}

void RecurrentLayers::reset_parameters() {
  const double bound = 1 / std::sqrt(options_base.hidden_size());
  for (const Tensor& weight : flat_weights_) init::uniform_(weight, -bound, bound);
}

void RecurrentLayers::print(std::ostream& out) const {
  const RNNOptionsBase& options = options_base;
  out << fmt::format(
      "torch::nn::{}(input_size={}, hidden_size={}, num_layers={}, bias={}, batch_first={}, dropout={:g}, "
      "bidirectional={}{})",
      mode_of(options).layer, options.input_size(), options.hidden_size(), options.num_layers(), options.bias(),
      options.batch_first(), options.dropout(), options.bidirectional(),
      options.proj_size() > 0 ? fmt::format(", proj_size={}", options.proj_size()) : "");
}

Tensor RecurrentLayers::run(const Tensor& input, State& state, bool training) const {
  const ops::RnnSpec network = network_of(options_base, flat_weights_, training);
  const bool batch_first = options_base.batch_first();
  // An input of another rank is refused below.
  if (!state[0].defined() && engine::array_of(input, network.op).dim() == 3) {
    fill_with_zeros(state, options_base, input.size(batch_first ? 0 : 1), input);
  }
  ops::RnnResult done = ops::unroll(network, input, state, batch_first);
  state = std::move(done.state);
  return done.output;
}

PackedSequence RecurrentLayers::run(const PackedSequence& input, State& state, bool training) const {
  const ops::RnnSpec network = network_of(options_base, flat_weights_, training);
  const std::vector<int64_t> batch_sizes = read_batch_sizes(network.op, input);
  if (state[0].defined()) {
    reorder(network.op, state, input.sorted_indices());
  } else {
    fill_with_zeros(state, options_base, batch_sizes[0], input.data());
  }
  ops::RnnResult done = ops::unroll_packed(network, input.data(), batch_sizes, state);
  state = std::move(done.state);
  reorder(network.op, state, input.unsorted_indices());
  return PackedSequence(done.output, input.batch_sizes(), input.sorted_indices(), input.unsorted_indices());
}

}  // namespace detail

namespace {

// Calls `run`, which gives the output and replaces `state`, between the layer's pre-hooks and hooks. The hooks see the
// sequences' data.
template <class Layer>
PackedSequence amid_hooks(Layer& layer, const PackedSequence& input, variable_list& state,
                          FunctionRef<PackedSequence(const PackedSequence&)> run) {
  if (!detail::owes_hooks(layer)) return run(input);
  Tensor data = input.data();
  const auto slots = [&] {
    detail::TensorSlots found{&data};
    detail::find_tensors(state, found);
    return found;
  };
  const auto repacked = [&] {
    return PackedSequence(data, input.batch_sizes(), input.sorted_indices(), input.unsorted_indices());
  };
  detail::HookedCall call(layer);
  call.begin(slots());
  data = run(repacked()).data();
  call.end(slots());
  return repacked();
}

}  // namespace

RNNImpl::RNNImpl(const RNNOptions& options)
    : RecurrentLayers(std::holds_alternative<enumtype::kTanh>(options.nonlinearity()) ? base_of(kRNN_TANH, options)
                                                                                      : base_of(kRNN_RELU, options)),
      options(options) {
  RNNImpl::reset();
}

GRUImpl::GRUImpl(const GRUOptions& options) : RecurrentLayers(base_of(kGRU, options)), options(options) {
  GRUImpl::reset();
}

LSTMImpl::LSTMImpl(const LSTMOptions& options)
    : RecurrentLayers(base_of(kLSTM, options).proj_size(options.proj_size())), options(options) {
  LSTMImpl::reset();
}

void RNNImpl::reset() { register_in(*this); }
void GRUImpl::reset() { register_in(*this); }
void LSTMImpl::reset() { register_in(*this); }

void RNNImpl::pretty_print(std::ostream& out) const { print(out); }
void GRUImpl::pretty_print(std::ostream& out) const { print(out); }
void LSTMImpl::pretty_print(std::ostream& out) const { print(out); }

std::tuple<Tensor, Tensor> RNNImpl::forward(const Tensor& input, const Tensor& hx) {
  if (detail::owes_hooks(*this)) return detail::call_with_hooks(*this, input, hx);
  State state{hx};
  const Tensor output = run(input, state, is_training());
  return {output, state[0]};
}

std::tuple<PackedSequence, Tensor> RNNImpl::forward_with_packed_input(const PackedSequence& input, const Tensor& hx) {
  State state{hx};
  const PackedSequence output =
      amid_hooks(*this, input, state, [&](const PackedSequence& x) { return run(x, state, is_training()); });
  return {output, state[0]};
}

std::tuple<Tensor, Tensor> GRUImpl::forward(const Tensor& input, const Tensor& hx) {
  if (detail::owes_hooks(*this)) return detail::call_with_hooks(*this, input, hx);
  State state{hx};
  const Tensor output = run(input, state, is_training());
  return {output, state[0]};
}

std::tuple<PackedSequence, Tensor> GRUImpl::forward_with_packed_input(const PackedSequence& input, const Tensor& hx) {
  State state{hx};
  const PackedSequence output =
      amid_hooks(*this, input, state, [&](const PackedSequence& x) { return run(x, state, is_training()); });
  return {output, state[0]};
}

std::tuple<Tensor, std::tuple<Tensor, Tensor>> LSTMImpl::forward(const Tensor& input,
                                                                 const std::optional<std::tuple<Tensor, Tensor>>& hx) {
  if (detail::owes_hooks(*this)) return detail::call_with_hooks(*this, input, hx);
  State state = state_of(hx);
  const Tensor output = run(input, state, is_training());
  return {output, {state[0], state[1]}};
}

std::tuple<PackedSequence, std::tuple<Tensor, Tensor>> LSTMImpl::forward_with_packed_input(
    const PackedSequence& input, const std::optional<std::tuple<Tensor, Tensor>>& hx) {
  State state = state_of(hx);
  const PackedSequence output =
      amid_hooks(*this, input, state, [&](const PackedSequence& x) { return run(x, state, is_training()); });
  return {output, {state[0], state[1]}};
}

}  // namespace astern::nn
