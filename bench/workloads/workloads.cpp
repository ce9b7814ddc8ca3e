#include "bench/workloads/workloads.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <string>

#include "bench/workloads/source.h"

namespace workloads {
namespace {

constexpr double kLearningRate = 0.01;

void descend(const Tensor& parameter) {
  const torch::NoGradGuard no_grad;
  parameter.add_(parameter.grad(), -kLearningRate);
  parameter.mutable_grad() = Tensor();
}

int64_t scaled(int64_t batch, const Sizes& sizes) {
  return std::max<int64_t>(1, std::llround(static_cast<double>(batch) * sizes.batch));
}

Tensor apply_tanh(const Tensor& x) { return x.tanh(); }
Tensor apply_relu(const Tensor& x) { return x.relu(); }

// `layers` holds weights and biases in turn. The last layer has no activation.
Tensor perceptron(const std::vector<Tensor>& layers, Tensor x, Tensor (*activation)(const Tensor&)) {
  const size_t last = layers.size() - 2;
  for (size_t i = 0; i < last; i += 2) x = activation(torch::linear(x, layers[i], layers[i + 1]));
  return torch::linear(x, layers[last], layers[last + 1]);
}

// In each of these, the members draw from `source_` in the order in which they are declared.

// A PPO update of a small control policy and value net. Bound by the overhead of each op.
class Policy final : public Workload {
 public:
  explicit Policy(const Sizes& sizes) : batch_(scaled(64, sizes)), source_(sizes.device) {
    add_parameters(actor_);
    add_parameters(critic_);
    add_parameters({log_deviation_});
  }

  Tensor forward() const override {
    const Tensor miss = actions_ - perceptron(actor_, observations_, apply_tanh);
    const Tensor z = miss / log_deviation_.exp();
    const Tensor ratio = ((-0.5 * z * z - log_deviation_).sum(1) + 1.0 - old_log_probabilities_).exp();
    const Tensor gain = ratio * advantages_;
    const Tensor surrogate = torch::minimum(gain, ratio.clamp(0.8, 1.2) * advantages_);
    const Tensor error = perceptron(critic_, observations_, apply_tanh).reshape({-1}) - returns_;
    const Tensor value_loss = 0.5 * (error * error).mean();
    return value_loss - surrogate.mean();
  }

 private:
  int64_t batch_;
  Source source_;
  std::vector<Tensor> actor_ = source_.dense({17, 64, 64, 6});
  std::vector<Tensor> critic_ = source_.dense({17, 64, 64, 1});
  Tensor log_deviation_ = source_.uniform({6}, 0.1);
  Tensor observations_ = source_.uniform({batch_, 17});
  Tensor actions_ = source_.uniform({batch_, 6});
  Tensor old_log_probabilities_ = source_.uniform({batch_});
  Tensor advantages_ = source_.uniform({batch_});
  Tensor returns_ = source_.uniform({batch_});
};

// A 784-512-256-10 classifier. Bound by matrix products.
class Mlp final : public Workload {
 public:
  explicit Mlp(const Sizes& sizes) : batch_(scaled(128, sizes)), source_(sizes.device) { add_parameters(layers_); }

  Tensor forward() const override {
    return torch::cross_entropy_loss(perceptron(layers_, images_, apply_relu), labels_);
  }

 private:
  int64_t batch_;
  Source source_;
  std::vector<Tensor> layers_ = source_.dense({784, 512, 256, 10});
  Tensor images_ = source_.uniform({batch_, 784});
  Tensor labels_ = source_.labels({batch_}, 10);
};

// An LSTM cell written out and unrolled 32 times, of width 128. Its weights are reused.
class Lstm final : public Workload {
 public:
  explicit Lstm(const Sizes& sizes) : batch_(scaled(16, sizes)), source_(sizes.device) {
    add_parameters({input_weight_, state_weight_, bias_});
    add_parameters(head_);
  }

  Tensor forward() const override {
    Tensor h = initial_state_;
    Tensor c = initial_state_;
    for (int64_t t = 0; t < sequence_.size(0); ++t) {
      const Tensor from_input = torch::linear(sequence_[t], input_weight_, bias_);
      const std::vector<Tensor> gates = (from_input + torch::linear(h, state_weight_)).chunk(4, -1);
      c = gates[1].sigmoid() * c + gates[0].sigmoid() * gates[2].tanh();
      h = gates[3].sigmoid() * c.tanh();
    }
    return torch::cross_entropy_loss(torch::linear(h, head_[0], head_[1]), labels_);
  }

 private:
  int64_t batch_;
  Source source_;
  Tensor input_weight_ = source_.weight({512, 64});
  Tensor state_weight_ = source_.weight({512, 128});
  Tensor bias_ = source_.uniform({512}, 0.1);
  std::vector<Tensor> head_ = source_.dense({128, 10});
  Tensor sequence_ = source_.uniform({32, batch_, 64});
  Tensor initial_state_ = source_.uniform({batch_, 128});
  Tensor labels_ = source_.labels({batch_}, 10);
};

// A causal transformer: 4 blocks, width 128, 4 heads, 256 symbols.
class Gpt final : public Workload {
 public:
  explicit Gpt(const Sizes& sizes) : batch_(scaled(4, sizes)), tokens_(sizes.tokens), source_(sizes.device) {
    add_parameters({symbols_, positions_});
    for (const Block& block : blocks_) {
      for (const auto& part : {block.attention_norm, block.qkv, block.mixer, block.perceptron_norm, block.perceptron}) {
        add_parameters(part);
      }
    }
  }

  Tensor forward() const override {
    Tensor x = torch::embedding(symbols_, ids_) + positions_;
    for (const Block& block : blocks_) {
      x = x + torch::linear(attention(block, normalized(x, block.attention_norm)), block.mixer[0], block.mixer[1]);
      x = x + perceptron(block.perceptron, normalized(x, block.perceptron_norm), tanh_gelu);
    }
    return torch::cross_entropy_loss(torch::linear(x, symbols_).reshape({-1, kSymbols}), labels_);
  }

 private:
  static constexpr int64_t kWidth = 128, kHeads = 4, kSymbols = 256;

  // Weights and biases in turn.
  struct Block {
    std::vector<Tensor> attention_norm, qkv, mixer, perceptron_norm, perceptron;
  };

  std::vector<Tensor> draw_norm() { return {1 + source_.uniform({kWidth}, 0.1), source_.uniform({kWidth}, 0.1)}; }
  Block draw_block() {
    return {draw_norm(), source_.dense({kWidth, 3 * kWidth}), source_.dense({kWidth, kWidth}), draw_norm(),
            source_.dense({kWidth, 4 * kWidth, kWidth})};
  }

  static Tensor tanh_gelu(const Tensor& x) { return torch::gelu(x, "tanh"); }
  static Tensor normalized(const Tensor& x, const std::vector<Tensor>& norm) {
    return torch::layer_norm(x, {kWidth}, norm[0], norm[1]);
  }
  Tensor attention(const Block& block, const Tensor& x) const {
    std::vector<Tensor> qkv = torch::linear(x, block.qkv[0], block.qkv[1]).chunk(3, -1);
    for (Tensor& part : qkv) part = part.reshape({batch_, tokens_, kHeads, -1}).transpose(1, 2);
    const Tensor mixed = torch::scaled_dot_product_attention(qkv[0], qkv[1], qkv[2], {}, 0, /*is_causal=*/true);
    return mixed.transpose(1, 2).reshape({batch_, tokens_, kWidth});
  }

  int64_t batch_, tokens_;
  Source source_;
  Tensor symbols_ = source_.uniform({kSymbols, kWidth}, 0.1);
  Tensor positions_ = source_.uniform({tokens_, kWidth}, 0.1);
  std::vector<Block> blocks_{draw_block(), draw_block(), draw_block(), draw_block()};
  Tensor ids_ = source_.labels({batch_, tokens_}, kSymbols);
  Tensor labels_ = source_.labels({batch_ * tokens_}, kSymbols);
};

// Fits damped pendulums through 16 integration steps. Bound by memory traffic.
class Physics final : public Workload {
 public:
  explicit Physics(const Sizes& sizes) : batch_(scaled(65536, sizes)), source_(sizes.device) {
    add_parameters({log_stiffness_, damping_logit_, initial_speed_});
  }

  Tensor forward() const override {
    const Tensor stiffness = log_stiffness_.exp();
    const Tensor damping = damping_logit_.sigmoid();
    Tensor speed = initial_speed_;
    Tensor angle = initial_angle_;
    for (int i = 0; i < 16; ++i) {
      speed = speed - 0.05 * (stiffness * angle.sin() + damping * speed);
      angle = angle + 0.05 * speed;
    }
    return ((angle - target_) * (angle - target_)).sum();
  }

 private:
  int64_t batch_;
  Source source_;
  Tensor log_stiffness_ = source_.uniform({batch_});
  Tensor damping_logit_ = source_.uniform({batch_});
  Tensor initial_speed_ = source_.uniform({batch_});
  Tensor initial_angle_ = source_.uniform({batch_});
  Tensor target_ = source_.uniform({batch_});
};

// Two blocks of 3x3 convolution, ReLU and 2x2 max pooling, then a classifier.
class Cnn final : public Workload {
 public:
  explicit Cnn(const Sizes& sizes) : batch_(scaled(32, sizes)), source_(sizes.device) {
    add_parameters(filters_);
    add_parameters(head_);
  }

  Tensor forward() const override {
    Tensor x = images_;
    for (size_t i = 0; i < filters_.size(); i += 2)
      x = torch::max_pool2d(torch::conv2d(x, filters_[i], filters_[i + 1], 1, 1).relu(), 2);
    return torch::cross_entropy_loss(torch::linear(x.flatten(1), head_[0], head_[1]), labels_);
  }

 private:
  int64_t batch_;
  Source source_;
  std::vector<Tensor> filters_{source_.weight({32, 1, 3, 3}), source_.uniform({32}, 0.1),
                               source_.weight({64, 32, 3, 3}), source_.uniform({64}, 0.1)};
  std::vector<Tensor> head_ = source_.dense({3136, 10});
  Tensor images_ = source_.uniform({batch_, 1, 28, 28});
  Tensor labels_ = source_.labels({batch_}, 10);
};

// 48 residual layers of width 32. Each of the 96 parameters has one hook that clamps its gradient and one that takes
// its SGD step, so `update` has nothing left to do.
class Hooks final : public Workload {
 public:
  Hooks(const Sizes& sizes, bool are_traced) : batch_(scaled(32, sizes)), source_(sizes.device) {
    constexpr auto clamp_gradient = [](const Tensor& grad) { return grad.clamp(-0.1, 0.1); };
    constexpr auto take_step = [](const Tensor& parameter) { descend(parameter); };
    add_parameters(layers_);
    for (const Tensor& parameter : layers_) {
      if (are_traced) {
        parameter.register_hook(traced(clamp_gradient));
        after_accumulation(parameter, traced(take_step));
      } else {
        parameter.register_hook(clamp_gradient);
        after_accumulation(parameter, take_step);
      }
    }
  }

  Tensor forward() const override {
    Tensor x = input_;
    for (size_t i = 0; i < layers_.size(); i += 2) x = x + 0.1 * torch::linear(x, layers_[i], layers_[i + 1]).tanh();
    return ((x - target_) * (x - target_)).mean();
  }

  void update() const override {}

 private:
  int64_t batch_;
  Source source_;
  std::vector<Tensor> layers_ = source_.dense(std::vector<int64_t>(49, 32));
  Tensor input_ = source_.uniform({batch_, 32});
  Tensor target_ = source_.uniform({batch_, 32});
};

template <class Model, auto... kArguments>
std::unique_ptr<Workload> make(const Sizes& sizes) {
  return std::make_unique<Model>(sizes, kArguments...);
}

}  // namespace

void Workload::update() const {
  const torch::NoGradGuard no_grad;
  std::vector<Tensor> grads;
  grads.reserve(parameters_.size());
  for (const Tensor& parameter : parameters_) grads.push_back(std::exchange(parameter.mutable_grad(), Tensor()));
  torch::_foreach_add_(parameters_, grads, -kLearningRate);
}

Tensor Workload::step() const {
  const Tensor loss = forward();
  loss.backward();
  update();
  return loss.detach();
}

void Workload::add_parameters(const std::vector<Tensor>& tensors) {
  for (const Tensor& tensor : tensors) parameters_.push_back(tensor.requires_grad_());
}

const std::vector<Entry>& all() {
  static const std::vector<Entry> entries{
      {"policy", make<Policy>, 0.3142324, 0.2981737},
      {"mlp", make<Mlp>, 2.3060341, 2.2953448},
      {"lstm", make<Lstm>, 2.2953706, 2.2832086},
      {"gpt", make<Gpt>, 5.6161718, 5.5098104},
      {"physics", make<Physics>, 40775.59, 35365.09},
      {"cnn", make<Cnn>, 2.3218279, 2.1758564},
      {"hooks", make<Hooks, /*are_traced=*/true>, 0.6872319, 0.6852577},
      {"plain_hooks", make<Hooks, /*are_traced=*/false>, 0.6872319, 0.6852577},
  };
  return entries;
}

const Entry& named(std::string_view name) {
  const auto found = std::ranges::find(all(), name, &Entry::name);
  if (found == all().end()) throw std::invalid_argument("no workload is named " + std::string(name));
  return *found;
}

}  // namespace workloads
