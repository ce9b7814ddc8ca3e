#include "bench/workloads/source.h"

#include <cmath>
#include <functional>
#include <numeric>

namespace workloads {
namespace {

uint64_t split_mix(uint64_t counter) {
  uint64_t z = counter * 0x9E3779B97F4A7C15;
  z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
  z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
  return z ^ (z >> 31);
}

}  // namespace

Tensor Source::uniform(IntArrayRef sizes, double scale) {
  return ((next(sizes).to(torch::kFloat64) / 0x1p23 - 1) * scale).to(torch::kFloat32).to(device_);
}

Tensor Source::weight(IntArrayRef sizes) {
  const int64_t fan_in = std::accumulate(sizes.begin() + 1, sizes.end(), int64_t{1}, std::multiplies());
  return uniform(sizes, std::pow(static_cast<double>(fan_in), -0.5));
}

std::vector<Tensor> Source::dense(const std::vector<int64_t>& widths) {
  std::vector<Tensor> layers;
  for (size_t i = 1; i < widths.size(); ++i) {
    layers.push_back(weight({widths[i], widths[i - 1]}));
    layers.push_back(uniform({widths[i]}, 0.1));
  }
  return layers;
}

Tensor Source::labels(IntArrayRef sizes, int64_t classes) { return next(sizes).remainder(classes).to(device_); }

Tensor Source::next(IntArrayRef sizes) {
  ++seed_;
  Tensor bits = torch::empty(sizes, torch::kInt64);
  auto* elements = bits.data_ptr<int64_t>();
  const int64_t count = bits.numel();
  for (int64_t i = 0; i < count; ++i) elements[i] = static_cast<int64_t>(split_mix((seed_ << 32) + i) >> 40);
  return bits;
}

}  // namespace workloads
