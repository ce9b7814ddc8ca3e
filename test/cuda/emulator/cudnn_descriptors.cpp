// cuDNN's descriptors, and the rules by which they must agree.
#include <algorithm>
#include <numeric>

#include "test/cuda/emulator/convolution.h"
#include "test/cuda/emulator/refusal.h"

namespace emulator {
namespace {

constexpr cudnnStatus_t kBad = CUDNN_STATUS_BAD_PARAM, kUnsupported = CUDNN_STATUS_NOT_SUPPORTED;
constexpr int64_t kMostElements = INT32_MAX;

template <class Object, class Handle>
std::shared_ptr<Object> described(Handle handle) {
  require(handle != nullptr, kBad, "a descriptor is null");
  return Handles<Handle, Object>::get(handle);
}

template <class Object, class Handle>
cudnnStatus_t create(const char* function, Handle* handle) {
  return status_of<cudnnStatus_t>(function, [&] {
    require(handle != nullptr, kBad, "the pointer for the result is null");
    *handle = Handles<Handle, Object>::add(std::make_shared<Object>());
  });
}

template <class Object, class Handle>
cudnnStatus_t destroy(Handle handle) {
  if (handle) Handles<Handle, Object>::remove(handle);
  return CUDNN_STATUS_SUCCESS;
}

Sizes at_least(int least, const int* values, int count, const char* complaint) {
  require(values != nullptr, kBad, "an array is null");
  require(std::all_of(values, values + count, [&](int value) { return value >= least; }), kBad, complaint);
  return {values, values + count};
}

Tensor tensor_of(cudnnDataType_t type, int rank, const int* sizes) {
  require(
      type == CUDNN_DATA_FLOAT || type == CUDNN_DATA_DOUBLE || type == CUDNN_DATA_HALF || type == CUDNN_DATA_BFLOAT16,
      kUnsupported, "only floating-point types are emulated");
  require(rank >= 3, kBad, "there are fewer than three dimensions");
  require(rank <= CUDNN_DIM_MAX, kUnsupported, "there are more than CUDNN_DIM_MAX dimensions");
  Tensor tensor = {type, at_least(1, sizes, rank, "a size is not positive"), Sizes(rank)};
  require(std::accumulate(sizes, sizes + rank, 1.0, std::multiplies()) <= kMostElements, kUnsupported,
          "there are more than 2^31 - 1 elements");
  return tensor;
}

// The dimensions from the fastest to the slowest.
Sizes order_of(cudnnTensorFormat_t format, size_t rank) {
  Sizes order(rank);
  std::iota(order.rbegin(), order.rend(), 0);
  if (format == CUDNN_TENSOR_NHWC) std::rotate(order.begin(), order.end() - 2, order.end() - 1);
  return order;
}

// What the documentation calls CHW-packed or HWC-packed: each image is without gaps.
bool has_packed_images(const Tensor& tensor, cudnnTensorFormat_t format) {
  int64_t stride = 1;
  for (const int64_t d : order_of(format, tensor.sizes.size())) {
    if (tensor.sizes[d] > 1 && (d == 0 ? tensor.strides[d] < stride : tensor.strides[d] != stride)) return false;
    stride *= tensor.sizes[d];
  }
  return true;
}

bool overlaps_itself(const Tensor& tensor) {
  Sizes order = order_of(CUDNN_TENSOR_NCHW, tensor.sizes.size());
  std::sort(order.begin(), order.end(), [&](int64_t a, int64_t b) { return tensor.strides[a] < tensor.strides[b]; });
  int64_t extent = 1;
  for (const int64_t d : order) {
    if (tensor.sizes[d] > 1 && tensor.strides[d] < extent) return true;
    extent += (tensor.sizes[d] - 1) * tensor.strides[d];
  }
  return false;
}

Sizes output_sizes(const Tensor& x, const Tensor& w, const Convolution& convolution) {
  require(!x.sizes.empty() && !convolution.stride.empty(), kBad, "a descriptor has not been set");
  require(x.sizes.size() == w.sizes.size() && x.sizes.size() == convolution.stride.size() + 2, kBad,
          "the descriptors disagree on the number of dimensions");
  require(x.sizes[1] == w.sizes[1] * convolution.groups, kBad, "x's channels are not the filter's times the groups");
  require(w.sizes[0] % convolution.groups == 0, kBad, "the output channels are not a multiple of the groups");
  Sizes sizes = {x.sizes[0], w.sizes[0]};
  for (size_t d = 0; d < convolution.stride.size(); ++d) {
    const int64_t room =
        x.sizes[d + 2] + 2 * convolution.padding[d] - ((w.sizes[d + 2] - 1) * convolution.dilation[d] + 1);
    require(room >= 0, kBad, "the filter is larger than the padded input");
    sizes.push_back(room / convolution.stride[d] + 1);
  }
  return sizes;
}

void require_supported_layouts(const Problem& problem) {
  const auto& [direction, x, w, y, convolution] = problem;
  if (w.format == CUDNN_TENSOR_NHWC) {
    require(has_packed_images(x, w.format) && has_packed_images(y, w.format), kUnsupported,
            "an NHWC filter needs HWC-packed tensors");
  }
  require(direction == Direction::kForward || has_packed_images(y, CUDNN_TENSOR_NCHW) ||
              has_packed_images(y, CUDNN_TENSOR_NHWC),
          kUnsupported, "dy is neither CHW-packed nor HWC-packed");
  require(direction == Direction::kBackwardFilter || !overlaps_itself(direction == Direction::kForward ? y : x),
          kUnsupported, "elements of the result share memory");
}

}  // namespace

int64_t Tensor::extent() const {
  int64_t last = 0;
  for (size_t d = 0; d < sizes.size(); ++d) last += (sizes[d] - 1) * strides[d];
  return last + 1;
}

Problem problem_of(Direction direction, cudnnTensorDescriptor_t x, cudnnFilterDescriptor_t w, cudnnTensorDescriptor_t y,
                   cudnnConvolutionDescriptor_t convolution) {
  Problem problem = {direction, *described<Tensor>(x), *described<Tensor>(w), *described<Tensor>(y),
                     *described<Convolution>(convolution)};
  require(problem.y.sizes == output_sizes(problem.x, problem.w, problem.convolution), kBad,
          "the sizes of y are not those of the convolution's output");
  const cudnnDataType_t type = problem.x.type;
  require(problem.w.type == type && problem.y.type == type, kBad, "x, w and y differ in type");
  require(problem.convolution.type == (type == CUDNN_DATA_DOUBLE ? type : CUDNN_DATA_FLOAT), kUnsupported,
          "the type of the computation does not suit that of the data");
  const size_t rank = problem.x.sizes.size();
  require(rank == 4 || rank == 5, kUnsupported, "a convolution has two or three spatial dimensions");
  require_supported_layouts(problem);
  return problem;
}

extern "C" {

cudnnStatus_t cudnnCreateTensorDescriptor(cudnnTensorDescriptor_t* handle) { return create<Tensor>(__func__, handle); }
cudnnStatus_t cudnnCreateFilterDescriptor(cudnnFilterDescriptor_t* handle) { return create<Tensor>(__func__, handle); }
cudnnStatus_t cudnnCreateConvolutionDescriptor(cudnnConvolutionDescriptor_t* handle) {
  return create<Convolution>(__func__, handle);
}

cudnnStatus_t cudnnDestroyTensorDescriptor(cudnnTensorDescriptor_t handle) { return destroy<Tensor>(handle); }
cudnnStatus_t cudnnDestroyFilterDescriptor(cudnnFilterDescriptor_t handle) { return destroy<Tensor>(handle); }
cudnnStatus_t cudnnDestroyConvolutionDescriptor(cudnnConvolutionDescriptor_t handle) {
  return destroy<Convolution>(handle);
}

cudnnStatus_t cudnnSetTensorNdDescriptor(cudnnTensorDescriptor_t handle, cudnnDataType_t type, int rank,
                                         const int sizes[], const int strides[]) {
  return status_of<cudnnStatus_t>(__func__, [&] {
    Tensor tensor = tensor_of(type, rank, sizes);
    tensor.strides = at_least(1, strides, rank, "a stride is not positive");
    require(tensor.extent() <= kMostElements, kUnsupported, "it spans more than 2^31 - 1 elements");
    *described<Tensor>(handle) = tensor;
  });
}

cudnnStatus_t cudnnSetFilterNdDescriptor(cudnnFilterDescriptor_t handle, cudnnDataType_t type,
                                         cudnnTensorFormat_t format, int rank, const int sizes[]) {
  return status_of<cudnnStatus_t>(__func__, [&] {
    require(format == CUDNN_TENSOR_NCHW || format == CUDNN_TENSOR_NHWC, kBad, "the format does not suit the type");
    Tensor filter = tensor_of(type, rank, sizes);
    filter.format = format;
    int64_t stride = 1;
    for (const int64_t d : order_of(format, rank)) {
      filter.strides[d] = stride;
      stride *= sizes[d];
    }
    *described<Tensor>(handle) = filter;
  });
}

cudnnStatus_t cudnnSetConvolutionNdDescriptor(cudnnConvolutionDescriptor_t handle, int rank, const int padding[],
                                              const int stride[], const int dilation[], cudnnConvolutionMode_t mode,
                                              cudnnDataType_t type) {
  return status_of<cudnnStatus_t>(__func__, [&] {
    require(rank > 0, kBad, "there are no spatial dimensions");
    require(rank <= CUDNN_DIM_MAX - 2, kUnsupported, "there are too many dimensions");
    Convolution& convolution = *described<Convolution>(handle);
    convolution = {at_least(0, padding, rank, "a padding is negative"),
                   at_least(1, stride, rank, "a stride is not positive"),
                   at_least(1, dilation, rank, "a dilation is not positive"),
                   mode == CUDNN_CONVOLUTION,
                   type,
                   convolution.math,
                   convolution.groups};
  });
}

cudnnStatus_t cudnnSetConvolutionGroupCount(cudnnConvolutionDescriptor_t handle, int groups) {
  return status_of<cudnnStatus_t>(__func__, [&] {
    require(groups > 0, kBad, "the count is not positive");
    described<Convolution>(handle)->groups = groups;
  });
}

cudnnStatus_t cudnnSetConvolutionMathType(cudnnConvolutionDescriptor_t handle, cudnnMathType_t math) {
  return status_of<cudnnStatus_t>(__func__, [&] { described<Convolution>(handle)->math = math; });
}

cudnnStatus_t cudnnGetConvolutionNdForwardOutputDim(cudnnConvolutionDescriptor_t convolution, cudnnTensorDescriptor_t x,
                                                    cudnnFilterDescriptor_t w, int rank, int result[]) {
  return status_of<cudnnStatus_t>(__func__, [&] {
    const Sizes sizes =
        output_sizes(*described<Tensor>(x), *described<Tensor>(w), *described<Convolution>(convolution));
    require(result && rank == std::ssize(sizes), kBad, "the result is null, or has another number of dimensions");
    std::copy(sizes.begin(), sizes.end(), result);
  });
}

}  // extern "C"
}  // namespace emulator
