// Whole training steps, written as a user of LibTorch would. Their data is the same bit for bit in any language, so
// their losses can be compared with other frameworks'.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "astern/astern.h"

namespace astern::workloads {

/// A model with its one batch of data, trained by SGD at a rate of 0.01.
class Workload {
 public:
  Workload() = default;
  Workload(const Workload&) = delete;
  Workload& operator=(const Workload&) = delete;
  virtual ~Workload() = default;

  /// The loss.
  virtual Tensor forward() const = 0;
  /// Applies the gradients that backward left, and clears them.
  virtual void update() const;
  /// Forward, backward and update. Gives the loss from before the update, detached.
  Tensor step() const;

  const std::vector<Tensor>& parameters() const { return parameters_; }

 protected:
  /// Makes them require gradients, and adds them to `parameters()`.
  void add_parameters(const std::vector<Tensor>& tensors);

 private:
  std::vector<Tensor> parameters_;
};

/// A PPO update of a small control policy and value net. Bound by the overhead of each op.
std::unique_ptr<Workload> policy();

/// A 784-512-256-10 classifier, batch 128. Bound by matrix products.
std::unique_ptr<Workload> mlp();

/// An LSTM cell written out and unrolled 32 times, batch 16, width 128. Its weights are reused.
std::unique_ptr<Workload> lstm();

/// A causal transformer: 4 blocks, width 128, 4 heads, 128 tokens, batch 4, 256 symbols.
std::unique_ptr<Workload> gpt();

/// Fits 65,536 damped pendulums through 16 integration steps. Bound by memory traffic.
std::unique_ptr<Workload> physics();

/// Two blocks of 3x3 convolution, ReLU and 2x2 max pooling, then a classifier; batch 32.
std::unique_ptr<Workload> cnn();

enum class HookStyle : uint8_t { kOrdinary, kTraced };

/// 48 residual layers of width 32, batch 32. Each of the 96 parameters has one hook that clamps its gradient and one
/// that takes its SGD step, so `update` has nothing left to do.
std::unique_ptr<Workload> hooks(HookStyle style);

}  // namespace astern::workloads
