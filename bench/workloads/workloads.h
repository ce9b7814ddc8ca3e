// Whole training steps, written as a user of LibTorch would. Their data is the same bit for bit in any language, so
// their losses can be compared with other frameworks'.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "bench/workloads/library.h"

namespace workloads {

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

/// Other sizes than the usual ones, and where the tensors are.
struct Sizes {
  double batch = 1;      // A factor.
  int64_t tokens = 128;  // Of `gpt`.
  torch::Device device = torch::kCPU;
};

struct Entry {
  const char* name;
  std::unique_ptr<Workload> (*make)(const Sizes& sizes);
  double first_loss, tenth_loss;  // At the usual sizes, as PyTorch and JAX give them.
};

const std::vector<Entry>& all();
/// Throws if there is none.
const Entry& named(std::string_view name);

}  // namespace workloads
