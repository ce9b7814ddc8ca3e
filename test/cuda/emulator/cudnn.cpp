// The stand-in for cuDNN's legacy convolutions: handles, the choice of an algorithm, and the three passes.
#include <algorithm>
#include <span>

#include "test/cuda/emulator/convolution.h"
#include "test/cuda/emulator/refusal.h"

namespace emulator {
namespace {

constexpr cudnnStatus_t kBad = CUDNN_STATUS_BAD_PARAM;

struct Dnn {
  static constexpr const char* kName = "cuDNN handle";
  int device;
  cudaStream_t stream = nullptr;
  std::mutex in_use = {};
};
using Instances = Handles<cudnnHandle_t, Dnn>;

template <class Body>
cudnnStatus_t with_handle(const char* function, cudnnHandle_t handle, const Body& body) {
  return status_of<cudnnStatus_t>(function, [&] {
    require(handle != nullptr, kBad, "the handle is null");
    const auto dnn = Instances::get(handle);
    if (dnn->device != current_device()) misuse("%s: the handle's context is not current", function);
    const std::unique_lock lock(dnn->in_use, std::try_to_lock);
    if (!lock) misuse("%s: two threads are using one handle at once", function);
    body(*dnn);
  });
}

struct Algorithm {
  int number;
  bool deterministic, needs_workspace, allows_dilation;
  bool transforms = false;
};

// "Fastest" first, so whoever takes the first gets a workspace to provide, sums that cannot be repeated, or the
// rounding of a transform, for which that of TF32 stands in.
constexpr Algorithm kForward[] = {{CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD, true, false, false, true},
                                  {CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM, true, true, false},
                                  {CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM, true, false, true},
                                  {CUDNN_CONVOLUTION_FWD_ALGO_GEMM, true, true, false}};
constexpr Algorithm kBackwardData[] = {{CUDNN_CONVOLUTION_BWD_DATA_ALGO_FFT_TILING, true, true, false, true},
                                       {CUDNN_CONVOLUTION_BWD_DATA_ALGO_0, false, false, true},
                                       {CUDNN_CONVOLUTION_BWD_DATA_ALGO_1, true, true, true}};
constexpr Algorithm kBackwardFilter[] = {{CUDNN_CONVOLUTION_BWD_FILTER_ALGO_WINOGRAD_NONFUSED, true, true, false, true},
                                         {CUDNN_CONVOLUTION_BWD_FILTER_ALGO_3, false, true, false},
                                         {CUDNN_CONVOLUTION_BWD_FILTER_ALGO_0, false, false, true},
                                         {CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1, true, true, true}};

// In the order of `Direction`.
constexpr std::span<const Algorithm> kAlgorithms[] = {kBackwardData, kBackwardFilter, kForward};
constexpr int kAlgorithmCounts[] = {CUDNN_CONVOLUTION_BWD_DATA_ALGO_COUNT, CUDNN_CONVOLUTION_BWD_FILTER_ALGO_COUNT,
                                    CUDNN_CONVOLUTION_FWD_ALGO_COUNT};

int algorithm_count(const Problem& problem) { return kAlgorithmCounts[static_cast<int>(problem.direction)]; }

std::vector<Algorithm> algorithms_for(const Problem& problem) {
  const bool dilated = std::ranges::max(problem.convolution.dilation) > 1;
  std::vector<Algorithm> suitable;
  for (const Algorithm& algorithm : kAlgorithms[static_cast<int>(problem.direction)]) {
    if (algorithm.allows_dilation || !dilated) suitable.push_back(algorithm);
  }
  return suitable;
}

Algorithm chosen(const Problem& problem, int number) {
  require(number >= 0 && number < algorithm_count(problem), kBad, "there is no such algorithm");
  for (const Algorithm& algorithm : algorithms_for(problem)) {
    if (algorithm.number == number) return algorithm;
  }
  refuse(CUDNN_STATUS_NOT_SUPPORTED);
}

// Any size would do that differs from problem to problem.
size_t workspace_for(const Problem& problem, const Algorithm& algorithm) {
  return algorithm.needs_workspace ? 1000 + 4 * problem.w.extent() + problem.y.extent() / 16 : 0;
}

void report_workspace(const Problem& problem, int number, size_t* bytes) {
  require(bytes != nullptr, kBad, "the pointer for the result is null");
  *bytes = workspace_for(problem, chosen(problem, number));
}

template <class Result>
void rank_algorithms(const Problem& problem, int requested, int* returned, Result* results) {
  require(requested > 0 && returned && results, kBad, "no algorithm was asked for, or a pointer is null");
  if (const int status = injected_status("cudnnGetAlgorithm")) refuse(static_cast<cudnnStatus_t>(status));
  const auto rated = static_cast<cudnnStatus_t>(injected_status("cudnnRateAlgorithms"));
  *returned = 0;
  const auto add = [&](const Algorithm& algorithm, cudnnStatus_t status, cudnnMathType_t math) {
    if (*returned == requested) return;
    results[(*returned)++] = {static_cast<decltype(Result::algo)>(algorithm.number),
                              status,
                              -1,
                              workspace_for(problem, algorithm),
                              algorithm.deterministic ? CUDNN_DETERMINISTIC : CUDNN_NON_DETERMINISTIC,
                              math,
                              {}};
  };
  const std::vector<Algorithm> suitable = algorithms_for(problem);
  // A result's math type need not be the one that was asked for.
  if (problem.convolution.math != CUDNN_DEFAULT_MATH) add(suitable.front(), rated, CUDNN_DEFAULT_MATH);
  for (const Algorithm& algorithm : suitable) add(algorithm, rated, problem.convolution.math);
  for (int number = 0; number < algorithm_count(problem); ++number) {
    if (std::ranges::count(suitable, number, &Algorithm::number) > 0) continue;
    add({number, true, false, false}, CUDNN_STATUS_NOT_SUPPORTED, problem.convolution.math);
  }
}

struct Operands {
  const void *alpha, *beta, *x, *w, *y, *workspace;
  size_t workspace_bytes;
};

template <class T>
Work work_for(const char* function, int device, const Problem& problem, const Algorithm& algorithm,
              const Operands& given) {
  const auto range_of = [&](const char* name, const void* start, const Tensor& tensor) {
    return DeviceRange(function, name, device, start, tensor.extent() * sizeof(T), sizeof(T));
  };
  const DeviceRange ranges[] = {range_of("x", given.x, problem.x),
                                range_of("w", given.w, problem.w),
                                range_of("y", given.y, problem.y),
                                {function, "the workspace", device, given.workspace, given.workspace_bytes, 16}};
  for (const DeviceRange* written : {&ranges[static_cast<int>(problem.direction)], &ranges[3]}) {
    for (const DeviceRange& other : ranges) {
      if (&other != written && other.overlaps(*written))
        misuse("%s: the result or the workspace overlaps an operand", function);
    }
  }
  return [=, alpha = *static_cast<const Wide<T>*>(given.alpha), beta = *static_cast<const Wide<T>*>(given.beta)] {
    ranges[3].scribble();
    convolve(problem, algorithm.deterministic, alpha, beta, ranges[0].template open<T>(), ranges[1].template open<T>(),
             ranges[2].template open<T>());
  };
}

void run(const char* function, const Dnn& dnn, Problem problem, int number, const Operands& given) {
  require(given.alpha && given.beta && given.x && given.w && given.y, kBad, "a pointer is null");
  const Algorithm algorithm = chosen(problem, number);
  require(given.workspace_bytes >= workspace_for(problem, algorithm), kBad, "the workspace is too small");
  if (algorithm.transforms) problem.convolution.math = CUDNN_DEFAULT_MATH;
  const auto make = problem.x.type == CUDNN_DATA_FLOAT      ? work_for<float>
                    : problem.x.type == CUDNN_DATA_HALF     ? work_for<astern::Half>
                    : problem.x.type == CUDNN_DATA_BFLOAT16 ? work_for<astern::BFloat16>
                                                            : work_for<double>;
  if (enqueue(function, dnn.stream, make(function, dnn.device, problem, algorithm, given)) != CUDA_SUCCESS) {
    refuse(CUDNN_STATUS_EXECUTION_FAILED);
  }
}

}  // namespace

extern "C" {

size_t cudnnGetVersion() { return CUDNN_VERSION; }

const char* cudnnGetErrorString(cudnnStatus_t status) {
  switch (status) {
    case CUDNN_STATUS_SUCCESS: return "CUDNN_STATUS_SUCCESS";
    case CUDNN_STATUS_BAD_PARAM: return "CUDNN_STATUS_BAD_PARAM";
    case CUDNN_STATUS_NOT_SUPPORTED: return "CUDNN_STATUS_NOT_SUPPORTED";
    case CUDNN_STATUS_EXECUTION_FAILED: return "CUDNN_STATUS_EXECUTION_FAILED";
    default: return "CUDNN_UNKNOWN_STATUS";
  }
}

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  // The real one would quietly take device 0.
  if (current_device() < 0) misuse("cudnnCreate: this thread has no current context");
  return status_of<cudnnStatus_t>(__func__, [&] {
    require(handle != nullptr, kBad, "the pointer for the result is null");
    *handle = Instances::add(std::shared_ptr<Dnn>(new Dnn{current_device()}));
  });
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
  return with_handle(__func__, handle, [&](Dnn& /*dnn*/) { Instances::remove(handle); });
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  return with_handle(__func__, handle, [&](Dnn& dnn) { dnn.stream = stream; });
}

cudnnStatus_t cudnnGetConvolutionForwardAlgorithm_v7(cudnnHandle_t handle, cudnnTensorDescriptor_t x,
                                                     cudnnFilterDescriptor_t w,
                                                     cudnnConvolutionDescriptor_t convolution,
                                                     cudnnTensorDescriptor_t y, int requested, int* returned,
                                                     cudnnConvolutionFwdAlgoPerf_t* results) {
  return with_handle(__func__, handle, [&](Dnn& /*dnn*/) {
    rank_algorithms(problem_of(Direction::kForward, x, w, y, convolution), requested, returned, results);
  });
}

cudnnStatus_t cudnnGetConvolutionBackwardDataAlgorithm_v7(cudnnHandle_t handle, cudnnFilterDescriptor_t w,
                                                          cudnnTensorDescriptor_t dy,
                                                          cudnnConvolutionDescriptor_t convolution,
                                                          cudnnTensorDescriptor_t dx, int requested, int* returned,
                                                          cudnnConvolutionBwdDataAlgoPerf_t* results) {
  return with_handle(__func__, handle, [&](Dnn& /*dnn*/) {
    rank_algorithms(problem_of(Direction::kBackwardData, dx, w, dy, convolution), requested, returned, results);
  });
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterAlgorithm_v7(cudnnHandle_t handle, cudnnTensorDescriptor_t x,
                                                            cudnnTensorDescriptor_t dy,
                                                            cudnnConvolutionDescriptor_t convolution,
                                                            cudnnFilterDescriptor_t dw, int requested, int* returned,
                                                            cudnnConvolutionBwdFilterAlgoPerf_t* results) {
  return with_handle(__func__, handle, [&](Dnn& /*dnn*/) {
    rank_algorithms(problem_of(Direction::kBackwardFilter, x, dw, dy, convolution), requested, returned, results);
  });
}

cudnnStatus_t cudnnGetConvolutionForwardWorkspaceSize(cudnnHandle_t handle, cudnnTensorDescriptor_t x,
                                                      cudnnFilterDescriptor_t w,
                                                      cudnnConvolutionDescriptor_t convolution,
                                                      cudnnTensorDescriptor_t y, cudnnConvolutionFwdAlgo_t algorithm,
                                                      size_t* bytes) {
  return with_handle(__func__, handle, [&](Dnn& /*dnn*/) {
    report_workspace(problem_of(Direction::kForward, x, w, y, convolution), algorithm, bytes);
  });
}

cudnnStatus_t cudnnGetConvolutionBackwardDataWorkspaceSize(cudnnHandle_t handle, cudnnFilterDescriptor_t w,
                                                           cudnnTensorDescriptor_t dy,
                                                           cudnnConvolutionDescriptor_t convolution,
                                                           cudnnTensorDescriptor_t dx,
                                                           cudnnConvolutionBwdDataAlgo_t algorithm, size_t* bytes) {
  return with_handle(__func__, handle, [&](Dnn& /*dnn*/) {
    report_workspace(problem_of(Direction::kBackwardData, dx, w, dy, convolution), algorithm, bytes);
  });
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterWorkspaceSize(cudnnHandle_t handle, cudnnTensorDescriptor_t x,
                                                             cudnnTensorDescriptor_t dy,
                                                             cudnnConvolutionDescriptor_t convolution,
                                                             cudnnFilterDescriptor_t dw,
                                                             cudnnConvolutionBwdFilterAlgo_t algorithm, size_t* bytes) {
  return with_handle(__func__, handle, [&](Dnn& /*dnn*/) {
    report_workspace(problem_of(Direction::kBackwardFilter, x, dw, dy, convolution), algorithm, bytes);
  });
}

cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void* alpha, cudnnTensorDescriptor_t x_shape,
                                      const void* x, cudnnFilterDescriptor_t w_shape, const void* w,
                                      cudnnConvolutionDescriptor_t convolution, cudnnConvolutionFwdAlgo_t algorithm,
                                      void* workspace, size_t workspace_bytes, const void* beta,
                                      cudnnTensorDescriptor_t y_shape, void* y) {
  return with_handle(__func__, handle, [&](Dnn& dnn) {
    run("cudnnConvolutionForward", dnn, problem_of(Direction::kForward, x_shape, w_shape, y_shape, convolution),
        algorithm, {alpha, beta, x, w, y, workspace, workspace_bytes});
  });
}

cudnnStatus_t cudnnConvolutionBackwardData(cudnnHandle_t handle, const void* alpha, cudnnFilterDescriptor_t w_shape,
                                           const void* w, cudnnTensorDescriptor_t dy_shape, const void* dy,
                                           cudnnConvolutionDescriptor_t convolution,
                                           cudnnConvolutionBwdDataAlgo_t algorithm, void* workspace,
                                           size_t workspace_bytes, const void* beta, cudnnTensorDescriptor_t dx_shape,
                                           void* dx) {
  return with_handle(__func__, handle, [&](Dnn& dnn) {
    run("cudnnConvolutionBackwardData", dnn,
        problem_of(Direction::kBackwardData, dx_shape, w_shape, dy_shape, convolution), algorithm,
        {alpha, beta, dx, w, dy, workspace, workspace_bytes});
  });
}

cudnnStatus_t cudnnConvolutionBackwardFilter(cudnnHandle_t handle, const void* alpha, cudnnTensorDescriptor_t x_shape,
                                             const void* x, cudnnTensorDescriptor_t dy_shape, const void* dy,
                                             cudnnConvolutionDescriptor_t convolution,
                                             cudnnConvolutionBwdFilterAlgo_t algorithm, void* workspace,
                                             size_t workspace_bytes, const void* beta, cudnnFilterDescriptor_t dw_shape,
                                             void* dw) {
  return with_handle(__func__, handle, [&](Dnn& dnn) {
    run("cudnnConvolutionBackwardFilter", dnn,
        problem_of(Direction::kBackwardFilter, x_shape, dw_shape, dy_shape, convolution), algorithm,
        {alpha, beta, x, dw, dy, workspace, workspace_bytes});
  });
}

}  // extern "C"
}  // namespace emulator
