// A convolution as cuDNN's descriptors give it, and the loops that compute it.
#pragma once

#include <cudnn.h>

#include <cstdint>
#include <vector>

#include "test/cuda/emulator/handles.h"
#include "test/cuda/emulator/tf32.h"

namespace emulator {

using Sizes = std::vector<int64_t>;

/// A tensor [N, C, spatial...], or a filter [K, C / groups, spatial...]. It has no sizes until it is set.
struct Tensor {
  static constexpr const char* kName = "cuDNN tensor or filter descriptor";
  cudnnDataType_t type = CUDNN_DATA_FLOAT;
  Sizes sizes, strides;
  cudnnTensorFormat_t format = CUDNN_TENSOR_NCHW;  // Of a filter.

  int64_t extent() const;
};

struct Convolution {
  static constexpr const char* kName = "cuDNN convolution descriptor";
  Sizes padding, stride, dilation;
  bool flipped = false;
  cudnnDataType_t type = CUDNN_DATA_FLOAT;
  cudnnMathType_t math = CUDNN_DEFAULT_MATH;
  int groups = 1;
};

/// Which of x, w and y is computed from the other two.
enum class Direction { kBackwardData, kBackwardFilter, kForward };

struct Problem {
  Direction direction;
  Tensor x, w, y;
  Convolution convolution;
};

/// Reads the descriptors, and refuses unless they agree with each other.
Problem problem_of(Direction direction, cudnnTensorDescriptor_t x, cudnnFilterDescriptor_t w, cudnnTensorDescriptor_t y,
                   cudnnConvolutionDescriptor_t convolution);

/// result = alpha * convolution + beta * result. Unless it is `deterministic`, each call sums in another order.
template <class T>
void convolve(const Problem& problem, bool deterministic, Wide<T> alpha, Wide<T> beta, T* x, T* w, T* y);

}  // namespace emulator
