// The requests that training a transformer makes of an allocator, with none of its arithmetic.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

namespace astern::test {

inline constexpr int64_t kMiB = int64_t{1} << 20;

/// A block of memory, which goes back when the last copy does.
using Lease = std::shared_ptr<void>;

class TransformerAllocations {
 public:
  explicit TransformerAllocations(std::function<Lease(int64_t bytes)> take, int layers = 6)
      : take_(std::move(take)), layers_(layers) {}

  /// The gradients and the loss last until the next step has made its own.
  void train(int64_t length) {
    std::vector<Lease> saved;
    for (int layer = 0; layer < layers_; ++layer) forward(length, saved);
    loss_ = take_(4);
    gradients_.clear();
    Lease flowing;
    for (int layer = 0; layer < layers_; ++layer) {
      for (const int64_t bytes : activations(length)) {
        flowing = take_(bytes);
        saved.pop_back();
      }
      for (const int64_t bytes : {kMiB / 4, kMiB, int64_t{2048}}) gradients_.push_back(take_(bytes));
    }
  }

  void evaluate(int64_t length) {
    for (int layer = 0; layer < layers_; ++layer) {
      std::vector<Lease> outputs;
      forward(length, outputs);
    }
  }

 private:
  static std::vector<int64_t> activations(int64_t length) {
    const int64_t row = 8192 * length;
    return {row, 3 * row, 64 * length * length, row, 4 * row, 4 * row};
  }

  void forward(int64_t length, std::vector<Lease>& saved) {
    for (const int64_t bytes : activations(length)) {
      const Lease temporary = take_(bytes);
      saved.push_back(take_(bytes));
    }
  }

  std::function<Lease(int64_t)> take_;
  int layers_;
  std::vector<Lease> gradients_;
  Lease loss_;
};

}  // namespace astern::test
