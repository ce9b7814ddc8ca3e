// Inputs and initial weights that any language can reproduce bit for bit.
#pragma once

#include <cstdint>
#include <vector>

#include "bench/workloads/library.h"

namespace workloads {

/// Hands out tensors. The n-th one that it is asked for uses seed n, counted from 1, so the order of calls matters.
class Source {
 public:
  explicit Source(torch::Device device) : device_(device) {}

  /// float32 in [-scale, scale).
  Tensor uniform(IntArrayRef sizes, double scale = 1);
  /// Uniform within 1 / sqrt(fan-in). The first dimension is the output's.
  Tensor weight(IntArrayRef sizes);
  /// A weight and a bias for each pair of neighbouring widths.
  std::vector<Tensor> dense(const std::vector<int64_t>& widths);
  /// int64 in [0, classes).
  Tensor labels(IntArrayRef sizes, int64_t classes);

 private:
  /// 24 random bits for each element, as int64, on the CPU.
  Tensor next(IntArrayRef sizes);

  torch::Device device_;
  uint64_t seed_ = 0;
};

}  // namespace workloads
