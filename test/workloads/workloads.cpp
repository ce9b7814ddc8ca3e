#include "test/workloads/workloads.h"

#include "test/workloads/source.h"

namespace astern::workloads {
namespace {

constexpr double kLearningRate = 0.01;

void descend(const Tensor& parameter) {
  const NoGradGuard no_grad;
  parameter.add_(parameter.grad(), -kLearningRate);
  parameter.mutable_grad() = Tensor();
}

// `layers` holds weights and biases in turn. The last layer has no activation.
Tensor perceptron(const std::vector<Tensor>& layers, Tensor x, Tensor (*activation)(const Tensor&)) {
  const size_t last = layers.size() - 2;
  for (size_t i = 0; i < last; i += 2) x = activation(linear(x, layers[i], layers[i + 1]));
  return linear(x, layers[last], layers[last + 1]);
}

// In each of these, the members draw from `source_` in the order in which they are declared.

class Policy final : public Workload {
 public:
  Policy() {
    add_parameters(actor_);
    add_parameters(critic_);
    add_parameters({log_deviation_});
  }

  Tensor forward() const override {
    const Tensor miss = actions_ - perceptron(actor_, observations_, tanh);
    const Tensor z = miss / log_deviation_.exp();
    const Tensor ratio = ((-0.5 * z * z - log_deviation_).sum(1) + 1.0 - old_log_probabilities_).exp();
    const Tensor gain = ratio * advantages_;
    const Tensor surrogate = minimum(gain, ratio.clamp(0.8, 1.2) * advantages_);
    const Tensor error = perceptron(critic_, observations_, tanh).reshape({-1}) - returns_;
    const Tensor value_loss = 0.5 * (error * error).mean();
    return value_loss - surrogate.mean();
  }

 private:
  Source source_;
  std::vector<Tensor> actor_ = source_.dense({17, 64, 64, 6});
  std::vector<Tensor> critic_ = source_.dense({17, 64, 64, 1});
  Tensor log_deviation_ = source_.uniform({6}, 0.1);
  Tensor observations_ = source_.uniform({64, 17});
  Tensor actions_ = source_.uniform({64, 6});
  Tensor old_log_probabilities_ = source_.uniform({64});
  Tensor advantages_ = source_.uniform({64});
  Tensor returns_ = source_.uniform({64});
};

class Mlp final : public Workload {
 public:
  Mlp() { add_parameters(layers_); }

  Tensor forward() const override { return cross_entropy_loss(perceptron(layers_, images_, relu), labels_); }

 private:
  Source source_;
  std::vector<Tensor> layers_ = source_.dense({784, 512, 256, 10});
  Tensor images_ = source_.uniform({128, 784});
  Tensor labels_ = source_.labels({128}, 10);
};

class Lstm final : public Workload {
 public:
  Lstm() {
    add_parameters({input_weight_, state_weight_, bias_});
    add_parameters(head_);
  }

  Tensor forward() const override {
    Tensor h = initial_state_;
    Tensor c = initial_state_;
    for (int64_t t = 0; t < sequence_.size(0); ++t) {
      const Tensor from_input = linear(sequence_[t], input_weight_, bias_);
      const std::vector<Tensor> gates = (from_input + linear(h, state_weight_)).chunk(4, -1);
      c = gates[1].sigmoid() * c + gates[0].sigmoid() * gates[2].tanh();
      h = gates[3].sigmoid() * c.tanh();
    }
    return cross_entropy_loss(linear(h, head_[0], head_[1]), labels_);
  }

 private:
  Source source_;
  Tensor input_weight_ = source_.weight({512, 64});
  Tensor state_weight_ = source_.weight({512, 128});
  Tensor bias_ = source_.uniform({512}, 0.1);
  std::vector<Tensor> head_ = source_.dense({128, 10});
  Tensor sequence_ = source_.uniform({32, 16, 64});
  Tensor initial_state_ = source_.uniform({16, 128});
  Tensor labels_ = source_.labels({16}, 10);
};

class Gpt final : public Workload {
 public:
  Gpt() {
    add_parameters({symbols_, positions_});
    for (const Block& block : blocks_) {
      for (const auto& part : {block.attention_norm, block.qkv, block.mixer, block.perceptron_norm, block.perceptron}) {
        add_parameters(part);
      }
    }
  }

  Tensor forward() const override {
    Tensor x = embedding(symbols_, ids_) + positions_;
    for (const Block& block : blocks_) {
      x = x + linear(attention(block, normalized(x, block.attention_norm)), block.mixer[0], block.mixer[1]);
      x = x + perceptron(block.perceptron, normalized(x, block.perceptron_norm), tanh_gelu);
    }
    return cross_entropy_loss(linear(x, symbols_).reshape({-1, kSymbols}), labels_);
  }

 private:
  static constexpr int64_t kBatch = 4, kTokens = 128, kWidth = 128, kHeads = 4, kSymbols = 256;

  // Weights and biases in turn.
  struct Block {
    std::vector<Tensor> attention_norm, qkv, mixer, perceptron_norm, perceptron;
  };

  std::vector<Tensor> draw_norm() { return {1 + source_.uniform({kWidth}, 0.1), source_.uniform({kWidth}, 0.1)}; }
  Block draw_block() {
    return {draw_norm(), source_.dense({kWidth, 3 * kWidth}), source_.dense({kWidth, kWidth}), draw_norm(),
            source_.dense({kWidth, 4 * kWidth, kWidth})};
  }

  static Tensor tanh_gelu(const Tensor& x) { return gelu(x, "tanh"); }
  static Tensor normalized(const Tensor& x, const std::vector<Tensor>& norm) {
    return layer_norm(x, {kWidth}, norm[0], norm[1]);
  }
  static Tensor attention(const Block& block, const Tensor& x) {
    std::vector<Tensor> qkv = linear(x, block.qkv[0], block.qkv[1]).chunk(3, -1);
    for (Tensor& part : qkv) part = part.reshape({kBatch, kTokens, kHeads, -1}).transpose(1, 2);
    const Tensor mixed = scaled_dot_product_attention(qkv[0], qkv[1], qkv[2], {}, 0, /*is_causal=*/true);
    return mixed.transpose(1, 2).reshape({kBatch, kTokens, kWidth});
  }

  Source source_;
  Tensor symbols_ = source_.uniform({kSymbols, kWidth}, 0.1);
  Tensor positions_ = source_.uniform({kTokens, kWidth}, 0.1);
  std::vector<Block> blocks_{draw_block(), draw_block(), draw_block(), draw_block()};
  Tensor ids_ = source_.labels({kBatch, kTokens}, kSymbols);
  Tensor labels_ = source_.labels({kBatch * kTokens}, kSymbols);
};

class Physics final : public Workload {
 public:
  Physics() { add_parameters({log_stiffness_, damping_logit_, initial_speed_}); }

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
  static constexpr int64_t kPendulums = 65536;

  Source source_;
  Tensor log_stiffness_ = source_.uniform({kPendulums});
  Tensor damping_logit_ = source_.uniform({kPendulums});
  Tensor initial_speed_ = source_.uniform({kPendulums});
  Tensor initial_angle_ = source_.uniform({kPendulums});
  Tensor target_ = source_.uniform({kPendulums});
};

class Cnn final : public Workload {
 public:
  Cnn() {
    add_parameters(filters_);
    add_parameters(head_);
  }

  Tensor forward() const override {
    Tensor x = images_;
    for (size_t i = 0; i < filters_.size(); i += 2)
      x = max_pool2d(conv2d(x, filters_[i], filters_[i + 1], 1, 1).relu(), 2);
    return cross_entropy_loss(linear(x.flatten(1), head_[0], head_[1]), labels_);
  }

 private:
  Source source_;
  std::vector<Tensor> filters_{source_.weight({32, 1, 3, 3}), source_.uniform({32}, 0.1),
                               source_.weight({64, 32, 3, 3}), source_.uniform({64}, 0.1)};
  std::vector<Tensor> head_ = source_.dense({3136, 10});
  Tensor images_ = source_.uniform({32, 1, 28, 28});
  Tensor labels_ = source_.labels({32}, 10);
};

class Hooks final : public Workload {
 public:
  explicit Hooks(HookStyle style) {
    constexpr auto clamp_gradient = [](const Tensor& grad) { return grad.clamp(-0.1, 0.1); };
    constexpr auto take_step = [](const Tensor& parameter) { descend(parameter); };
    add_parameters(layers_);
    for (const Tensor& parameter : layers_) {
      if (style == HookStyle::kTraced) {
        parameter.register_hook(traced(clamp_gradient));
        parameter.register_post_accumulate_grad_hook(traced(take_step));
      } else {
        parameter.register_hook(clamp_gradient);
        parameter.register_post_accumulate_grad_hook(take_step);
      }
    }
  }

  Tensor forward() const override {
    Tensor x = input_;
    for (size_t i = 0; i < layers_.size(); i += 2) x = x + 0.1 * linear(x, layers_[i], layers_[i + 1]).tanh();
    return ((x - target_) * (x - target_)).mean();
  }

  void update() const override {}

 private:
  Source source_;
  std::vector<Tensor> layers_ = source_.dense(std::vector<int64_t>(49, 32));
  Tensor input_ = source_.uniform({32, 32});
  Tensor target_ = source_.uniform({32, 32});
};

}  // namespace

void Workload::update() const {
  for (const Tensor& parameter : parameters_) descend(parameter);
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

std::unique_ptr<Workload> policy() { return std::make_unique<Policy>(); }
std::unique_ptr<Workload> mlp() { return std::make_unique<Mlp>(); }
std::unique_ptr<Workload> lstm() { return std::make_unique<Lstm>(); }
std::unique_ptr<Workload> gpt() { return std::make_unique<Gpt>(); }
std::unique_ptr<Workload> physics() { return std::make_unique<Physics>(); }
std::unique_ptr<Workload> cnn() { return std::make_unique<Cnn>(); }
std::unique_ptr<Workload> hooks(HookStyle style) { return std::make_unique<Hooks>(style); }

}  // namespace astern::workloads
