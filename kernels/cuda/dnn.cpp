#include "kernels/cuda/dnn.h"

#include "core/cuda/config.h"

#ifdef ASTERN_HAS_CUDNN

#include <cudnn.h>

#include <algorithm>
#include <memory>

#include "core/check.h"
#include "core/cuda/low_memory.h"
#include "core/gpu.h"
#include "core/log.h"
#include "kernels/cuda/handles.h"

namespace astern::kernels::cuda::dnn {
namespace {

// An algorithm may use this much workspace, or twice the bytes of the three arrays if that is more.
constexpr int64_t kLeastWorkspaceLimit = int64_t{256} << 20;

struct Cudnn {
  void check(cudnnStatus_t status, const char* call) const {
    if (status != CUDNN_STATUS_SUCCESS) fail("cuDNN: {} failed with {}", call, cudnnGetErrorString(status));
  }

  const Library& library = cudnn_library();
  ASTERN_IMPORT(cudnnConvolutionBackwardData);
  ASTERN_IMPORT(cudnnConvolutionBackwardFilter);
  ASTERN_IMPORT(cudnnConvolutionForward);
  ASTERN_IMPORT(cudnnCreate);
  ASTERN_IMPORT(cudnnCreateConvolutionDescriptor);
  ASTERN_IMPORT(cudnnCreateFilterDescriptor);
  ASTERN_IMPORT(cudnnCreateTensorDescriptor);
  ASTERN_IMPORT(cudnnDestroyConvolutionDescriptor);
  ASTERN_IMPORT(cudnnDestroyFilterDescriptor);
  ASTERN_IMPORT(cudnnDestroyTensorDescriptor);
  ASTERN_IMPORT(cudnnGetConvolutionBackwardDataAlgorithm_v7);
  ASTERN_IMPORT(cudnnGetConvolutionBackwardDataWorkspaceSize);
  ASTERN_IMPORT(cudnnGetConvolutionBackwardFilterAlgorithm_v7);
  ASTERN_IMPORT(cudnnGetConvolutionBackwardFilterWorkspaceSize);
  ASTERN_IMPORT(cudnnGetConvolutionForwardAlgorithm_v7);
  ASTERN_IMPORT(cudnnGetConvolutionForwardWorkspaceSize);
  ASTERN_IMPORT(cudnnGetErrorString);
  ASTERN_IMPORT(cudnnSetConvolutionGroupCount);
  ASTERN_IMPORT(cudnnSetConvolutionMathType);
  ASTERN_IMPORT(cudnnSetConvolutionNdDescriptor);
  ASTERN_IMPORT(cudnnSetFilterNdDescriptor);
  ASTERN_IMPORT(cudnnSetStream);
  ASTERN_IMPORT(cudnnSetTensorNdDescriptor);
};

const Cudnn& cudnn() {
  static const Cudnn& instance = *new Cudnn;
  return instance;
}

// cuDNN files these under "not supported", but no other shape would fare better.
bool is_broken_installation(cudnnStatus_t status) {
  return status == CUDNN_STATUS_NOT_SUPPORTED_INCOMPATIBLE_CUDA_DRIVER ||
         status == CUDNN_STATUS_NOT_SUPPORTED_INCOMPATIBLE_CUDART ||
         status == CUDNN_STATUS_NOT_SUPPORTED_ARCH_MISMATCH ||
         status == CUDNN_STATUS_NOT_SUPPORTED_RUNTIME_PREREQUISITE_MISSING ||
         status == CUDNN_STATUS_NOT_SUPPORTED_SUBLIBRARY_UNAVAILABLE;
}

// False if cuDNN does not support this problem. Throws for any other failure.
bool is_supported(cudnnStatus_t status, const char* call) {
  if (is_broken_installation(status)) {
    fail("cuDNN: {} failed with {}. Install all of a cuDNN {} that suits this GPU, its driver and CUDA {}", call,
         cudnn().cudnnGetErrorString(status), CUDNN_MAJOR, CUDA_VERSION / 1000);
  }
  if (CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED) return false;
  cudnn().check(status, call);
  return true;
}

// Whether an algorithm sums the products themselves. The others work through an FFT or Winograd's transform, which
// loses digits, and spreads a NaN to results that do not depend on it.
bool is_direct(cudnnConvolutionFwdAlgo_t algorithm) {
  return algorithm == CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM ||
         algorithm == CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM ||
         algorithm == CUDNN_CONVOLUTION_FWD_ALGO_GEMM || algorithm == CUDNN_CONVOLUTION_FWD_ALGO_DIRECT;
}
bool is_direct(cudnnConvolutionBwdDataAlgo_t algorithm) {
  return algorithm == CUDNN_CONVOLUTION_BWD_DATA_ALGO_0 || algorithm == CUDNN_CONVOLUTION_BWD_DATA_ALGO_1;
}
bool is_direct(cudnnConvolutionBwdFilterAlgo_t algorithm) {
  return algorithm == CUDNN_CONVOLUTION_BWD_FILTER_ALGO_0 || algorithm == CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1 ||
         algorithm == CUDNN_CONVOLUTION_BWD_FILTER_ALGO_3;
}

cudnnHandle_t handle_on(const Gpu& gpu) {
  return Handles<cudnnHandle_t>::of_this_thread(gpu, [] {
    cudnnHandle_t handle = nullptr;
    ASTERN_CALL(cudnn(), cudnnCreate, &handle);
    return handle;
  });
}

// cuDNN counts in `int`, and pads both ends alike.
bool can_express(const Convolution& work) {
  const auto& [input, weight, output] = work.layouts;
  const auto fits = [](int64_t value) { return value >= 0 && value < INT32_MAX; };
  if (!isFloatingType(work.dtype) || !fits(input.numel()) || !fits(weight.numel()) || !fits(output.numel()))
    return false;
  for (size_t d = 0; d < work.rank(); ++d) {
    const int64_t stride = work.geometry.stride[d], padding = work.geometry.padding[d],
                  dilation = work.geometry.dilation[d];
    if (!fits(stride) || !fits(padding) || !fits(dilation)) return false;
    const int64_t padded = input.sizes[3 + d] + 2 * padding, window = (weight.sizes[3 + d] - 1) * dilation + 1;
    if (!fits(padded) || window > padded || output.sizes[3 + d] != (padded - window) / stride + 1) return false;
  }
  return true;
}

template <class Struct>
struct Destroyer {
  void operator()(Struct* descriptor) const {
    if (destroy(descriptor) == CUDNN_STATUS_SUCCESS) return;
    logging::warn(logging::Channel::kKernels, "cuDNN: a descriptor could not be destroyed");
  }
  cudnnStatus_t (*destroy)(Struct*);
};

template <class Struct>
using Descriptor = std::unique_ptr<Struct, Destroyer<Struct>>;

template <class Struct>
Descriptor<Struct> make_descriptor(cudnnStatus_t (*create)(Struct**), cudnnStatus_t (*destroy)(Struct*)) {
  Struct* descriptor = nullptr;
  cudnn().check(create(&descriptor), "making a descriptor");
  return {descriptor, {destroy}};
}

using Ints = SmallVector<int, 5>;

// cuDNN wants at least two spatial dimensions, so a single one gets another before it, with the value `filler`.
Ints with_spatial(Ints list, IntArrayRef spatial, int filler) {
  if (spatial.size() == 1) list.push_back(filler);
  for (const int64_t value : spatial) list.push_back(static_cast<int>(value));
  return list;
}

// Groups are merged with the channels that follow them.
Ints sizes_of(const Convolution& work, conv::Role role) {
  const IntArrayRef sizes = work.layouts[role].sizes;
  const int64_t first = role == conv::kWeight ? sizes[0] * sizes[1] : sizes[0];
  const int64_t second = role == conv::kWeight ? sizes[2] : sizes[1] * sizes[2];
  return with_spatial({static_cast<int>(first), static_cast<int>(second)}, sizes.slice(3), 1);
}

cudnnDataType_t type_of(Dtype dtype) {
  if (is_narrow(dtype)) return dtype == kHalf ? CUDNN_DATA_HALF : CUDNN_DATA_BFLOAT16;
  return dtype == kFloat32 ? CUDNN_DATA_FLOAT : CUDNN_DATA_DOUBLE;
}

// For float32 the default allows TF32.
cudnnMathType_t math_for(Dtype dtype) {
  if (is_narrow(dtype)) return CUDNN_TENSOR_OP_MATH;
  return dtype == kFloat32 && !gpu::tf32_in_convolutions ? CUDNN_FMA_MATH : CUDNN_DEFAULT_MATH;
}

// cuDNN's descriptors for one convolution. They are cheap to make, so no two threads need share them.
struct Descriptors {
  explicit Descriptors(const Convolution& work) {
    const cudnnDataType_t type = type_of(work.dtype);
    describe(input.get(), type, sizes_of(work, conv::kInput));
    describe(output.get(), type, sizes_of(work, conv::kOutput));
    const Ints sizes = sizes_of(work, conv::kWeight);
    const int rank = static_cast<int>(sizes.size());
    ASTERN_CALL(cudnn(), cudnnSetFilterNdDescriptor, weight.get(), type, CUDNN_TENSOR_NCHW, rank, sizes.data());
    ASTERN_CALL(cudnn(), cudnnSetConvolutionNdDescriptor, geometry.get(), rank - 2,
                with_spatial({}, work.geometry.padding, 0).data(), with_spatial({}, work.geometry.stride, 1).data(),
                with_spatial({}, work.geometry.dilation, 1).data(), CUDNN_CROSS_CORRELATION, type_of(wide(work.dtype)));
    ASTERN_CALL(cudnn(), cudnnSetConvolutionGroupCount, geometry.get(), static_cast<int>(work.groups()));
    ASTERN_CALL(cudnn(), cudnnSetConvolutionMathType, geometry.get(), math_for(work.dtype));
  }

  static void describe(cudnnTensorDescriptor_t tensor, cudnnDataType_t type, const Ints& sizes) {
    Ints strides(sizes.size(), 1);
    for (size_t d = sizes.size() - 1; d > 0; --d) strides[d - 1] = strides[d] * sizes[d];
    ASTERN_CALL(cudnn(), cudnnSetTensorNdDescriptor, tensor, type, static_cast<int>(sizes.size()), sizes.data(),
                strides.data());
  }

  Descriptor<cudnnTensorStruct> input =
      make_descriptor(cudnn().cudnnCreateTensorDescriptor, cudnn().cudnnDestroyTensorDescriptor);
  Descriptor<cudnnTensorStruct> output =
      make_descriptor(cudnn().cudnnCreateTensorDescriptor, cudnn().cudnnDestroyTensorDescriptor);
  Descriptor<cudnnFilterStruct> weight =
      make_descriptor(cudnn().cudnnCreateFilterDescriptor, cudnn().cudnnDestroyFilterDescriptor);
  Descriptor<cudnnConvolutionStruct> geometry =
      make_descriptor(cudnn().cudnnCreateConvolutionDescriptor, cudnn().cudnnDestroyConvolutionDescriptor);
};

// Lists the usable algorithms for one form of convolution. cuDNN's functions for the three forms differ only in their
// types: each takes the descriptors of the operands, of the geometry, and of the result. The heuristics may also rate
// an algorithm under another math type than ours, so it can appear twice, and with the wrong size of workspace.
template <class Rating, int kNumAlgorithms>
std::vector<Algorithm> rate(cudnnHandle_t handle, auto* heuristics, auto* workspace_size, auto*... descriptors) {
  std::array<Rating, 2 * kNumAlgorithms> ratings{};
  int count = 0;
  const cudnnStatus_t status = heuristics(handle, descriptors..., 2 * kNumAlgorithms, &count, ratings.data());
  if (!is_supported(status, "rating algorithms")) return {};
  std::vector<Algorithm> found;
  cudnnStatus_t breakage = CUDNN_STATUS_SUCCESS;
  for (const Rating& rating : ArrayRef<Rating>(ratings).slice(0, count)) {
    if (!is_direct(rating.algo)) continue;
    if (is_broken_installation(rating.status)) breakage = rating.status;
    if (rating.status != CUDNN_STATUS_SUCCESS || rating.determinism != CUDNN_DETERMINISTIC) continue;
    if (std::ranges::count(found, static_cast<int>(rating.algo), &Algorithm::number) > 0) continue;
    size_t bytes = 0;
    if (!is_supported(workspace_size(handle, descriptors..., rating.algo, &bytes), "sizing a workspace")) continue;
    found.push_back({rating.algo, static_cast<int64_t>(std::min<size_t>(bytes, INT64_MAX))});
  }
  if (found.empty()) is_supported(breakage, "rating algorithms");
  return found;
}

std::vector<Algorithm> rate(cudnnHandle_t handle, const Convolution& work) {
  const Descriptors described(work);
  const auto& [input, output, weight, geometry] = described;
  if (work.result == conv::kOutput) {
    return rate<cudnnConvolutionFwdAlgoPerf_t, CUDNN_CONVOLUTION_FWD_ALGO_COUNT>(
        handle, cudnn().cudnnGetConvolutionForwardAlgorithm_v7, cudnn().cudnnGetConvolutionForwardWorkspaceSize,
        input.get(), weight.get(), geometry.get(), output.get());
  }
  if (work.result == conv::kInput) {
    return rate<cudnnConvolutionBwdDataAlgoPerf_t, CUDNN_CONVOLUTION_BWD_DATA_ALGO_COUNT>(
        handle, cudnn().cudnnGetConvolutionBackwardDataAlgorithm_v7,
        cudnn().cudnnGetConvolutionBackwardDataWorkspaceSize, weight.get(), output.get(), geometry.get(), input.get());
  }
  return rate<cudnnConvolutionBwdFilterAlgoPerf_t, CUDNN_CONVOLUTION_BWD_FILTER_ALGO_COUNT>(
      handle, cudnn().cudnnGetConvolutionBackwardFilterAlgorithm_v7,
      cudnn().cudnnGetConvolutionBackwardFilterWorkspaceSize, input.get(), output.get(), geometry.get(), weight.get());
}

}  // namespace

std::vector<Algorithm> find_algorithms(const Gpu& gpu, const Convolution& work) {
  if (!can_express(work)) return {};
  const OnGpu on(gpu);
  const cudnnHandle_t handle = handle_on(gpu);
  ASTERN_CALL(cudnn(), cudnnSetStream, handle, kStream);  // The handle's last stream may have been destroyed.
  std::vector<Algorithm> found = astern::cuda::retry_with_empty_cache<Error>([&] { return rate(handle, work); });
  int64_t bytes = 0;
  for (const Layout& layout : work.layouts) bytes += layout.numel() * static_cast<int64_t>(elementSize(work.dtype));
  const int64_t limit = std::max(kLeastWorkspaceLimit, 2 * bytes);
  std::erase_if(found, [&](const Algorithm& algorithm) { return algorithm.workspace_bytes > limit; });
  return found;
}

void start(const Gpu& gpu) { handle_on(gpu); }

bool convolve(Queue& queue, const Convolution& work, const Algorithm& algorithm, const std::array<void*, 3>& data) {
  static constexpr std::array kFloats{0.0F, 1.0F};
  static constexpr std::array kDoubles{0.0, 1.0};
  const auto number = [&](size_t i) {
    return work.dtype != kFloat64 ? static_cast<const void*>(&kFloats[i]) : &kDoubles[i];
  };
  const cudnnHandle_t handle = handle_on(queue.gpu());
  ASTERN_CALL(cudnn(), cudnnSetStream, handle, queue.stream());
  const Descriptors described(work);
  void* workspace = queue.scratch(algorithm.workspace_bytes);
  const auto run = [&](auto* function, const char* name, auto which, const auto& a, const auto& b, const auto& result) {
    const auto [first, second] = conv::operands_of(work.result);
    // The result is overwritten, so a call that has failed halfway can be repeated.
    return astern::cuda::retry_with_empty_cache<Error>([&, first = first, second = second] {
      return is_supported(
          function(handle, number(1), a.get(), data[first], b.get(), data[second], described.geometry.get(), which,
                   workspace, algorithm.workspace_bytes, number(0), result.get(), data[work.result]),
          name);
    });
  };
  if (work.result == conv::kOutput) {
    return run(cudnn().cudnnConvolutionForward, "cudnnConvolutionForward",
               static_cast<cudnnConvolutionFwdAlgo_t>(algorithm.number), described.input, described.weight,
               described.output);
  }
  if (work.result == conv::kInput) {
    return run(cudnn().cudnnConvolutionBackwardData, "cudnnConvolutionBackwardData",
               static_cast<cudnnConvolutionBwdDataAlgo_t>(algorithm.number), described.weight, described.output,
               described.input);
  }
  return run(cudnn().cudnnConvolutionBackwardFilter, "cudnnConvolutionBackwardFilter",
             static_cast<cudnnConvolutionBwdFilterAlgo_t>(algorithm.number), described.input, described.output,
             described.weight);
}

}  // namespace astern::kernels::cuda::dnn

#else

namespace astern::kernels::cuda::dnn {

std::vector<Algorithm> find_algorithms(const Gpu&, const Convolution&) { return {}; }
void start(const Gpu&) {}
bool convolve(Queue&, const Convolution&, const Algorithm&, const std::array<void*, 3>&) { return false; }

}  // namespace astern::kernels::cuda::dnn

#endif
