#include "test/cuda/emulator/convolution.h"

#include <algorithm>
#include <numeric>
#include <random>

#include "test/cuda/emulator/tf32.h"

namespace emulator {
namespace {

// Where each element is, in row-major order.
Sizes offsets_of(const Tensor& tensor) {
  Sizes offsets = {0};
  for (size_t d = 0; d < tensor.sizes.size(); ++d) {
    Sizes finer;
    finer.reserve(offsets.size() * tensor.sizes[d]);
    for (const int64_t offset : offsets) {
      for (int64_t i = 0; i < tensor.sizes[d]; ++i) finer.push_back(offset + i * tensor.strides[d]);
    }
    offsets = std::move(finer);
  }
  return offsets;
}

int64_t plane_of(const Tensor& tensor) {
  return std::accumulate(tensor.sizes.begin() + 2, tensor.sizes.end(), int64_t{1}, std::multiplies());
}

// Places within one channel of x, w and y that are multiplied together. The next `length` places of y go with the
// same weight, and with places of x that are a stride apart.
struct Run {
  int64_t x, w, y, length;
};

// Leaves out what falls in the padding.
std::vector<Run> runs_of(const Problem& problem) {
  const Convolution& convolution = problem.convolution;
  std::vector<Run> runs = {{0, 0, 0, 1}};
  for (size_t d = 0; d < convolution.stride.size(); ++d) {
    const int64_t inputs = problem.x.sizes[d + 2], taps = problem.w.sizes[d + 2], outputs = problem.y.sizes[d + 2];
    std::vector<Run> finer;
    for (const Run& outer : runs) {
      for (int64_t tap = 0; tap < taps; ++tap) {
        const int64_t weight = outer.w * taps + (convolution.flipped ? taps - 1 - tap : tap);
        bool extend = false;
        for (int64_t output = 0; output < outputs; ++output) {
          const int64_t input = output * convolution.stride[d] + tap * convolution.dilation[d] - convolution.padding[d];
          if (input < 0 || input >= inputs) continue;
          if (!extend) finer.push_back({outer.x * inputs + input, weight, outer.y * outputs + output, 0});
          ++finer.back().length;
          extend = d + 1 == convolution.stride.size();
        }
      }
    }
    runs = std::move(finer);
  }
  return runs;
}

template <class T>
void accumulate(Direction direction, const std::vector<Run>& runs, int64_t stride, T* x, T* w, T* y) {
  for (const Run& run : runs) {
    T *in = x + run.x, *out = y + run.y;
    const T weight = w[run.w];
    if (direction == Direction::kForward) {
      for (int64_t i = 0; i < run.length; ++i) out[i] += weight * in[i * stride];
    } else if (direction == Direction::kBackwardData) {
      for (int64_t i = 0; i < run.length; ++i) in[i * stride] += weight * out[i];
    } else {
      T sum = 0;
      for (int64_t i = 0; i < run.length; ++i) sum += in[i * stride] * out[i];
      w[run.w] += sum;
    }
  }
}

}  // namespace

template <class T>
void convolve(const Problem& problem, bool deterministic, Wide<T> alpha, Wide<T> beta, T* x, T* w, T* y) {
  // In the order of `Direction`.
  T* const data[] = {x, w, y};
  const Sizes offsets[] = {offsets_of(problem.x), offsets_of(problem.w), offsets_of(problem.y)};
  const int result = static_cast<int>(problem.direction);
  const bool tf32 = problem.convolution.math != CUDNN_FMA_MATH;
  std::vector<Wide<T>> packed[3];
  for (int i = 0; i < 3; ++i) {
    for (const int64_t offset : offsets[i]) packed[i].push_back(i == result ? 0 : as_operand(data[i][offset], tf32));
  }

  const int64_t channels = problem.x.sizes[1], filters = problem.w.sizes[0], group_channels = problem.w.sizes[1];
  const int64_t x_plane = plane_of(problem.x), w_plane = plane_of(problem.w), y_plane = plane_of(problem.y);
  std::vector<Run> runs = runs_of(problem);
  Sizes outputs(problem.x.sizes[0] * filters);
  std::iota(outputs.begin(), outputs.end(), 0);
  if (!deterministic) {
    static std::mt19937 generator;
    std::shuffle(runs.begin(), runs.end(), generator);
    std::shuffle(outputs.begin(), outputs.end(), generator);
  }
  for (const int64_t output : outputs) {
    const int64_t image = output / filters, filter = output % filters;
    const int64_t first_channel = filter / (filters / problem.convolution.groups) * group_channels;
    for (int64_t c = 0; c < group_channels; ++c) {
      accumulate(problem.direction, runs, problem.convolution.stride.back(),
                 &packed[0][(image * channels + first_channel + c) * x_plane],
                 &packed[1][(filter * group_channels + c) * w_plane], &packed[2][output * y_plane]);
    }
  }

  for (size_t i = 0; i < packed[result].size(); ++i) {
    T& out = data[result][offsets[result][i]];
    out = beta == 0 ? alpha * packed[result][i] : alpha * packed[result][i] + beta * out;
  }
}

template void convolve(const Problem&, bool, float, float, float*, float*, float*);
template void convolve(const Problem&, bool, double, double, double*, double*, double*);
template void convolve(const Problem&, bool, float, float, astern::Half*, astern::Half*, astern::Half*);
template void convolve(const Problem&, bool, float, float, astern::BFloat16*, astern::BFloat16*, astern::BFloat16*);

}  // namespace emulator
