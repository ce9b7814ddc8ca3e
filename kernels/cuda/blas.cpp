#include "kernels/cuda/blas.h"

#include <cublas_v2.h>

#include <map>
#include <mutex>

#include "core/check.h"
#include "core/cuda/low_memory.h"
#include "core/gpu.h"
#include "core/lock.h"
#include "kernels/cuda/handles.h"

namespace astern::kernels::cuda {
namespace {

struct Cublas {
  void check(cublasStatus_t status, const char* call) const {
    if (status == CUBLAS_STATUS_SUCCESS) return;
    const std::string message = fmt::format("cuBLAS: {} failed: {}", call, cublasGetStatusString(status));
    // cuBLAS reports NOT_INITIALIZED when it has no memory in which to load its kernels.
    if (status == CUBLAS_STATUS_ALLOC_FAILED || status == CUBLAS_STATUS_NOT_INITIALIZED) throw OutOfMemory(message);
    throw Error(message);
  }

  const Library library{"cuBLAS", "cublas", CUBLAS_VER_MAJOR};
  ASTERN_IMPORT(cublasCreate);
  ASTERN_IMPORT(cublasDgemm_64);
  ASTERN_IMPORT(cublasDgemmStridedBatched_64);
  ASTERN_IMPORT(cublasGemmStridedBatchedEx_64);
  ASTERN_IMPORT(cublasGetStatusString);
  ASTERN_IMPORT(cublasSetMathMode);
  ASTERN_IMPORT(cublasSetStream);
  ASTERN_IMPORT(cublasSetWorkspace);
  ASTERN_IMPORT(cublasSgemm_64);
  ASTERN_IMPORT(cublasSgemmStridedBatched_64);
};

const Cublas& cublas() {
  static const Cublas& instance = *new Cublas;
  return instance;
}

cublasHandle_t handle_on(const Gpu& gpu) {
  return Handles<cublasHandle_t>::of_this_thread(gpu, [] {
    cublasHandle_t handle = nullptr;
    ASTERN_CALL(cublas(), cublasCreate, &handle);
    return handle;
  });
}

// The size that NVIDIA recommends. It is the same for every product, since the choice of algorithm depends on it.
int64_t workspace_bytes(const Gpu& gpu) { return int64_t{gpu.architecture >= 90 ? 32 : 4} << 20; }

// One workspace serves all graphs, since each is launched whole into the one stream. Plain launches need their own:
// another thread's graph may come between two kernels of one product.
void* graphs_workspace(const Gpu& gpu) {
  static Lock lock;  // A forked child never takes it, since it cannot make the GPU current.
  static auto& blocks = *new std::map<const Gpu*, memory::Block>;
  const std::lock_guard guard(lock);
  memory::Block& block = blocks[&gpu];
  if (block.data() == nullptr) block = memory::Block::fresh(workspace_bytes(gpu), gpu.device);
  return block.data();
}

cublasOperation_t operation_for(const Gemm::Operand& operand) {
  return operand.leading.is_by_columns ? CUBLAS_OP_T : CUBLAS_OP_N;
}

// cuBLAS is column-major, and so sees each matrix transposed. It is asked for b' * a', which is c'.
template <class T>
void multiply_as(cublasHandle_t handle, auto* single, auto* batched, const Gemm& gemm, T alpha, const void* a,
                 const void* b, T beta, void* c) {
  const auto *left = static_cast<const T*>(b), *right = static_cast<const T*>(a);
  if (gemm.count == 1) {
    cublas().check(single(handle, operation_for(gemm.b), operation_for(gemm.a), gemm.n, gemm.m, gemm.k, &alpha, left,
                          gemm.b.leading.stride, right, gemm.a.leading.stride, &beta, static_cast<T*>(c), gemm.n),
                   "gemm");
    return;
  }
  cublas().check(batched(handle, operation_for(gemm.b), operation_for(gemm.a), gemm.n, gemm.m, gemm.k, &alpha, left,
                         gemm.b.leading.stride, gemm.b.batch_stride, right, gemm.a.leading.stride, gemm.a.batch_stride,
                         &beta, static_cast<T*>(c), gemm.n, gemm.m * gemm.n, gemm.count),
                 "gemmStridedBatched");
}

void multiply_narrow(cublasHandle_t handle, const Gemm& gemm, float alpha, const void* a, const void* b, float beta,
                     void* c) {
  const cudaDataType type = gemm.dtype == kHalf ? CUDA_R_16F : CUDA_R_16BF;
  ASTERN_CALL(cublas(), cublasGemmStridedBatchedEx_64, handle, operation_for(gemm.b), operation_for(gemm.a), gemm.n,
              gemm.m, gemm.k, &alpha, b, type, gemm.b.leading.stride, gemm.b.batch_stride, a, type,
              gemm.a.leading.stride, gemm.a.batch_stride, &beta, c, type, gemm.n, gemm.m * gemm.n, gemm.count,
              CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
}

}  // namespace

// The stride of a dimension of size 1 means nothing, but cuBLAS still wants one that is large enough.
std::optional<LeadingDimension> LeadingDimension::of(int64_t rows, int64_t columns, int64_t row_stride,
                                                     int64_t column_stride) {
  if ((columns == 1 || column_stride == 1) && (rows == 1 || row_stride >= columns)) {
    return LeadingDimension{false, rows == 1 ? columns : row_stride};
  }
  if ((rows == 1 || row_stride == 1) && (columns == 1 || column_stride >= rows)) {
    return LeadingDimension{true, columns == 1 ? rows : column_stride};
  }
  return std::nullopt;
}

void start_blas(const Gpu& gpu) { handle_on(gpu); }

// Without a workspace from here, cuBLAS would allocate its own in each graph. Setting the stream resets the workspace,
// so it is set each time.
Blas::Blas(Queue& queue) : handle_(handle_on(queue.gpu())) {
  const auto handle = static_cast<cublasHandle_t>(handle_);
  const int64_t bytes = workspace_bytes(queue.gpu());
  const int precision = gpu::tf32_in_products ? CUBLAS_TF32_TENSOR_OP_MATH : CUBLAS_DEFAULT_MATH;
  ASTERN_CALL(cublas(), cublasSetMathMode, handle,
              static_cast<cublasMath_t>(precision | CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION));
  ASTERN_CALL(cublas(), cublasSetStream, handle, queue.stream());
  ASTERN_CALL(cublas(), cublasSetWorkspace, handle,
              queue.stream() == kStream ? queue.scratch(bytes) : graphs_workspace(queue.gpu()), bytes);
}

void Blas::multiply(const Gemm& gemm, double alpha, const void* a, const void* b, double beta, void* c) const {
  const auto handle = static_cast<cublasHandle_t>(handle_);
  const auto call = [&] {
    if (is_narrow(gemm.dtype)) {
      multiply_narrow(handle, gemm, static_cast<float>(alpha), a, b, static_cast<float>(beta), c);
    } else if (gemm.dtype == kFloat64) {
      multiply_as(handle, cublas().cublasDgemm_64, cublas().cublasDgemmStridedBatched_64, gemm, alpha, a, b, beta, c);
    } else {
      multiply_as(handle, cublas().cublasSgemm_64, cublas().cublasSgemmStridedBatched_64, gemm,
                  static_cast<float>(alpha), a, b, static_cast<float>(beta), c);
    }
  };
  // A full GPU can also show as a failed launch. That may be the product's second launch, after the first has added to
  // c, so a call that accumulates is repeated only after `OutOfMemory`.
  beta == 0 ? astern::cuda::retry_with_empty_cache<Error>(call)
            : astern::cuda::retry_with_empty_cache<OutOfMemory>(call);
}

}  // namespace astern::kernels::cuda
