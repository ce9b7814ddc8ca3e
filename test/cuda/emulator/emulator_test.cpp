// The emulator is only worth having if it catches mistakes, so these tests make some.
#include <cublas_v2.h>
#include <cuda.h>
#include <nvrtc.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <cmath>
#include <csignal>
#include <cstring>
#include <numeric>
#include <vector>

#include "test/cuda/emulator/controls.h"
#include "test/cuda/emulator/temporary_file.h"
#include "test/support/catch.h"

#if __has_include(<cudnn.h>)
#include <cudnn.h>
#endif

namespace {

using Floats = std::vector<float>;

struct OnDevice {
  explicit OnDevice(int device = 0) {
    CUcontext context = nullptr;
    REQUIRE(cuInit(0) == CUDA_SUCCESS);
    REQUIRE(cuDevicePrimaryCtxRetain(&context, device) == CUDA_SUCCESS);
    REQUIRE(cuCtxPushCurrent(context) == CUDA_SUCCESS);
  }
  ~OnDevice() { cuCtxPopCurrent(nullptr); }
};

CUdeviceptr address(const float* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

float* allocate(size_t count) {
  CUdeviceptr start = 0;
  REQUIRE(cuMemAlloc(&start, count * sizeof(float)) == CUDA_SUCCESS);
  return reinterpret_cast<float*>(start);
}

float* upload(const Floats& values) {
  float* start = allocate(values.size());
  REQUIRE(cuMemcpyHtoDAsync(address(start), values.data(), values.size() * sizeof(float), nullptr) == CUDA_SUCCESS);
  REQUIRE(cuStreamSynchronize(nullptr) == CUDA_SUCCESS);
  return start;
}

Floats download(const float* start, size_t count) {
  Floats values(count);
  REQUIRE(cuMemcpyDtoH(values.data(), address(start), count * sizeof(float)) == CUDA_SUCCESS);
  return values;
}

Floats counting(size_t count) {
  Floats values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

// The cubin for sm_90, or nothing. The body has `x` and the thread's number `t`.
std::string compile(const std::string& body) {
  const std::string source =
      "struct Arguments { float* x; };\n"
      "template <class T> __device__ T* scratch() { __shared__ T s[64]; return s; }\n"
      "extern \"C\" __global__ void __launch_bounds__(128) run(const __grid_constant__ Arguments arguments) {\n"
      "[[maybe_unused]] float* x = arguments.x; [[maybe_unused]] const int t = threadIdx.x;\n" +
      body + "}";
  const char* options[] = {"--gpu-architecture=sm_90"};
  nvrtcProgram program = nullptr;
  REQUIRE(nvrtcCreateProgram(&program, source.c_str(), "test", 0, nullptr, nullptr) == NVRTC_SUCCESS);
  nvrtcCompileProgram(program, 1, options);
  size_t size = 0;
  nvrtcGetCUBINSize(program, &size);
  std::string cubin(size, '\0');
  nvrtcGetCUBIN(program, cubin.data());
  nvrtcDestroyProgram(&program);
  return cubin;
}

CUfunction kernel(const std::string& body) {
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  REQUIRE(cuModuleLoadData(&module, compile(body).c_str()) == CUDA_SUCCESS);
  REQUIRE(cuModuleGetFunction(&function, module, "run") == CUDA_SUCCESS);
  return function;
}

CUresult launch(CUfunction function, unsigned blocks, unsigned threads, float* x, CUstream stream = nullptr) {
  void* parameters[] = {&x};
  return cuLaunchKernel(function, blocks, 1, 1, threads, 1, 1, 0, stream, parameters, nullptr);
}

// What a child process that does `action` prints, and the signal that ends it.
template <class Action>
std::string last_words_of(const Action& action) {
  const emulator::TemporaryFile log;
  const pid_t child = fork();
  if (child == 0) {
    const rlimit no_core = {0, 0};
    setrlimit(RLIMIT_CORE, &no_core);
    for (const int signal : {SIGABRT, SIGSEGV}) std::signal(signal, SIG_DFL);
    if (!std::freopen(log.path().c_str(), "w", stderr)) _exit(1);
    std::setbuf(stderr, nullptr);
    action();
    cuStreamSynchronize(nullptr);
    _exit(0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  return log.read() + (WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "survived");
}

std::string fault_of(const std::string& body, float* x) {
  const CUfunction function = kernel(body);
  return last_words_of([&] { launch(function, 1, 64, x); });
}

TEST_CASE_METHOD(OnDevice, "A reduction by shuffles and shared memory is right") {
  const CUfunction sum = kernel(R"(
    __shared__ double partial[4];
    double value = x[blockIdx.x * 128 + t];
    for (int step = 16; step > 0; step /= 2) value += __shfl_down_sync(~0u, value, step);
    if (t % 32 == 0) partial[t / 32] = value;
    __syncthreads();
    if (t >= 4) return;
    float total = partial[t];
    for (int step = 2; step > 0; step /= 2) total += __shfl_xor_sync(0xf, total, step, 4);
    if (t == 3) atomicAdd(x + 256, total);)");
  float* x = upload(counting(257));
  REQUIRE(launch(sum, 2, 128, x) == CUDA_SUCCESS);
  CHECK(download(x + 256, 1) == Floats{128 * 257});
}

TEST_CASE_METHOD(OnDevice, "Shuffles keep to their width, and votes count the lanes that remain") {
  const CUfunction function = kernel(R"(
    x[t] = __shfl_up_sync(0xff, t, 1, 4) * 100 + __shfl_down_sync(0xff, t, 2, 4) * 10 + __shfl_sync(0xff, t, 5, 4);
    if (t < 3) x[8] = __ballot_sync(~0u, t != 1);)");
  float* x = allocate(9);
  REQUIRE(launch(function, 1, 8, x) == CUDA_SUCCESS);
  CHECK(download(x, 9) == Floats{21, 31, 121, 231, 465, 475, 565, 675, 5});
}

TEST_CASE_METHOD(OnDevice, "Threads that do not all meet are caught") {
  float* x = allocate(64);
  CHECK_CONTAINS(fault_of("if (t < 40) __syncthreads();", x), "divergent barrier");
  CHECK_CONTAINS(fault_of("if (t < 32) __syncthreads();\nelse __syncthreads();", x), "divergent barrier");
  CHECK_CONTAINS(fault_of("if (t != 5) x[t] = __shfl_xor_sync(~0u, t, 1);", x), "have exited");
  CHECK_CONTAINS(fault_of("if (t != 5) __syncwarp();\n__syncthreads();", x), "deadlock");
}

TEST_CASE_METHOD(OnDevice, "Bad addresses are caught") {
  float* x = allocate(64);
  float host[64] = {};
  CHECK_CONTAINS(fault_of("x[t] = 1;", x), "survived");
  CHECK_CONTAINS(fault_of("__shared__ alignas(128) float s[64]; s[t] = 1; x[t] = s[0];", x), "survived");
  CHECK_CONTAINS(fault_of("scratch<float>()[t] = 1;", x), "survived");
  CHECK_CONTAINS(fault_of("scratch<float>()[t + 1] = 1;", x), "outside every __shared__");
  CHECK_CONTAINS(fault_of("x[t + 1] = 1;", x), "at offset 256 of an allocation of 256 bytes");
  CHECK_CONTAINS(fault_of("x[t] = x[t - 1];", x), "at offset -4");
  CHECK_CONTAINS(fault_of("struct alignas(16) V { float v[4]; }; *(V*)x = *(const V*)(x + 6);", x), "misaligned");
  CHECK_CONTAINS(fault_of("x[t] = 1;", host), "is not device memory");
  float* foreign = [] {
    const OnDevice other(1);
    return allocate(64);
  }();
  CHECK_CONTAINS(fault_of("x[t] = 1;", foreign), "belongs to device 1");
  download(x, 1);
  CHECK_CONTAINS(last_words_of([&] { *static_cast<volatile float*>(x) = 1; }), strsignal(SIGSEGV));
  REQUIRE(cuMemFree(address(x)) == CUDA_SUCCESS);
  CHECK_CONTAINS(fault_of("x[t] = 1;", x), "freed");
}

TEST_CASE_METHOD(OnDevice, "Fresh memory is poisoned, and a missing barrier shows") {
  float* x = allocate(256);
  CHECK(std::isnan(download(x + 255, 1)[0]));
  launch(kernel("__shared__ float s[128]; s[t] = 1; x[blockIdx.x * 128 + t] = s[127 - t];"), 2, 128, x);
  int poisoned = 0;
  for (const float value : download(x, 256)) poisoned += std::isnan(value);
  CHECK(poisoned == 128);
}

TEST_CASE_METHOD(OnDevice, "What a device or its compiler would refuse is refused") {
  const CUfunction function = kernel("");
  CHECK(launch(function, 1, 129, nullptr) == CUDA_ERROR_INVALID_VALUE);
  CHECK(launch(function, 0, 128, nullptr) == CUDA_ERROR_INVALID_VALUE);
  CHECK(launch(function, 1U << 31, 128, nullptr) == CUDA_ERROR_INVALID_VALUE);
  CHECK(compile("__shared__ float s[12289]; s[t] = 1; __syncthreads(); x[t] = s[t + 1];").empty());
  CHECK(compile("int unused;").empty());
  const OnDevice other(1);
  CUmodule module = nullptr;
  CHECK(cuModuleLoadData(&module, compile("").c_str()) == CUDA_ERROR_NO_BINARY_FOR_GPU);
  CHECK(launch(function, 1, 1, nullptr) == CUDA_ERROR_INVALID_HANDLE);
}

TEST_CASE_METHOD(OnDevice, "Work waits until it is needed, and a capture runs nothing") {
  const CUfunction increment = kernel("x[t] += 1;");
  float* x = upload({0});
  CUstream stream = nullptr;
  CUevent event = nullptr;
  cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
  cuEventCreate(&event, CU_EVENT_DISABLE_TIMING);
  launch(increment, 1, 1, x, stream);
  CHECK(download(x, 1) == Floats{0});
  cuEventRecord(event, stream);
  CHECK(cuEventQuery(event) == CUDA_ERROR_NOT_READY);
  cuStreamWaitEvent(nullptr, event, 0);
  CHECK(download(x, 1) == Floats{1});

  CUgraph graph = nullptr;
  CUgraphExec executable = nullptr;
  const long long launches = emulator_count("kernel launches");
  cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED);
  launch(increment, 1, 1, x, stream);
  allocate(1);
  REQUIRE(cuStreamEndCapture(stream, &graph) == CUDA_SUCCESS);
  cuGraphInstantiateWithFlags(&executable, graph, 0);
  for (int i = 0; i < 2; ++i) cuGraphLaunch(executable, nullptr);
  CHECK(download(x, 1) == Floats{3});
  CHECK(emulator_count("kernel launches") == launches);

  cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
  CHECK(cuMemFree(address(x)) == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  CHECK(cuStreamEndCapture(stream, &graph) == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
}

TEST_CASE_METHOD(OnDevice, "An injected failure happens once") {
  CUdeviceptr start = 0;
  emulator_fail("cuMemAlloc", 1, CUDA_ERROR_UNKNOWN);
  CHECK(cuMemAlloc(&start, 1) == CUDA_SUCCESS);
  CHECK(cuMemAlloc(&start, 1) == CUDA_ERROR_UNKNOWN);
  CHECK(cuMemAlloc(&start, 1) == CUDA_SUCCESS);
}

TEST_CASE_METHOD(OnDevice, "A product is column-major, and its leading dimensions are checked") {
  cublasHandle_t blas = nullptr;
  REQUIRE(cublasCreate(&blas) == CUBLAS_STATUS_SUCCESS);
  float *a = upload({1, 2, -1, 3, 4}), *b = upload({5, 6, 7, 8}), *c = allocate(4);
  const float one = 1, zero = 0;
  const auto product = [&](cublasOperation_t op_a, int lda) {
    return cublasSgemm(blas, op_a, CUBLAS_OP_N, 2, 2, 2, &one, a, lda, b, 2, &zero, c, 2);
  };
  REQUIRE(product(CUBLAS_OP_N, 3) == CUBLAS_STATUS_SUCCESS);
  CHECK(download(c, 4) == Floats{23, 34, 31, 46});
  REQUIRE(product(CUBLAS_OP_T, 3) == CUBLAS_STATUS_SUCCESS);
  CHECK(download(c, 4) == Floats{17, 39, 23, 53});
  CHECK(product(CUBLAS_OP_N, 1) == CUBLAS_STATUS_INVALID_VALUE);
  CHECK_CONTAINS(last_words_of([&] { product(CUBLAS_OP_N, 4); }), "out of bounds");
}

#if __has_include(<cudnn.h>)
TEST_CASE_METHOD(OnDevice, "A convolution rounds to TF32 unless told not to, and needs its workspace") {
  cudnnHandle_t dnn = nullptr;
  cudnnTensorDescriptor_t shape = nullptr;
  cudnnFilterDescriptor_t filter = nullptr;
  cudnnConvolutionDescriptor_t convolution = nullptr;
  const int sizes[] = {1, 1, 1, 3}, strides[] = {3, 3, 3, 1}, padding[] = {0, 1}, ones[] = {1, 1};
  cudnnCreate(&dnn);
  cudnnCreateTensorDescriptor(&shape);
  cudnnCreateFilterDescriptor(&filter);
  cudnnCreateConvolutionDescriptor(&convolution);
  cudnnSetTensorNdDescriptor(shape, CUDNN_DATA_FLOAT, 4, sizes, strides);
  cudnnSetFilterNdDescriptor(filter, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW, 4, sizes);
  cudnnSetConvolutionNdDescriptor(convolution, 2, padding, ones, ones, CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT);
  float *x = upload({1, 2, 4097}), *w = upload({100, 10, 1}), *y = allocate(3);
  const float one = 1, zero = 0;
  const auto forward = [&](cudnnConvolutionFwdAlgo_t algorithm) {
    return cudnnConvolutionForward(dnn, &one, shape, x, filter, w, convolution, algorithm, nullptr, 0, &zero, shape, y);
  };
  REQUIRE(forward(CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM) == CUDNN_STATUS_SUCCESS);
  CHECK(download(y, 3) == Floats{12, 4216, 41160});
  cudnnSetConvolutionMathType(convolution, CUDNN_FMA_MATH);
  REQUIRE(forward(CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM) == CUDNN_STATUS_SUCCESS);
  CHECK(download(y, 3) == Floats{12, 4217, 41170});
  CHECK(forward(CUDNN_CONVOLUTION_FWD_ALGO_GEMM) == CUDNN_STATUS_BAD_PARAM);
}
#endif

}  // namespace
