// The stand-in for cuBLAS: C = alpha op(A) op(B) + beta C, on column-major matrices.
#include <cublas_v2.h>

#include <algorithm>
#include <vector>

#include "test/cuda/emulator/handles.h"
#include "test/cuda/emulator/refusal.h"
#include "test/cuda/emulator/tf32.h"

namespace emulator {
namespace {

constexpr cublasStatus_t kInvalid = CUBLAS_STATUS_INVALID_VALUE;

struct Blas {
  static constexpr const char* kName = "cuBLAS handle";
  int device;
  cudaStream_t stream = nullptr;
  char* workspace = nullptr;
  size_t workspace_bytes = 0;
  bool tf32 = false;
  bool scalars_on_device = false;
  std::mutex mutex = {};
};
using Instances = Handles<cublasHandle_t, Blas>;

template <class Body>
cublasStatus_t with_handle(const char* function, cublasHandle_t handle, const Body& body) {
  return status_of<cublasStatus_t>(function, [&] {
    require(handle != nullptr, CUBLAS_STATUS_NOT_INITIALIZED, "the handle is null");
    const auto blas = Instances::get(handle);
    if (blas->device != current_device()) misuse("%s: the handle's context is not current", function);
    const std::lock_guard lock(blas->mutex);
    body(*blas);
  });
}

// A batch of matrices. The rows and columns are those of op(X).
template <class T>
struct Matrices {
  const T* start;
  cublasOperation_t operation;
  int64_t rows, columns, leading, stride, count;

  bool transposed() const { return operation != CUBLAS_OP_N; }
  int64_t stored_rows() const { return transposed() ? columns : rows; }
  int64_t stored_columns() const { return transposed() ? rows : columns; }
  int64_t extent() const { return (count - 1) * stride + (stored_columns() - 1) * leading + stored_rows(); }
  bool has_gaps() const { return extent() > rows * columns * (stride == 0 ? 1 : count); }

  int64_t offset(int64_t matrix, int64_t row, int64_t column) const {
    return matrix * stride + (transposed() ? column + row * leading : row + column * leading);
  }

  // Matrices may interleave, so this looks for an element that two of them share.
  bool overlap_each_other() const {
    for (int64_t i = 1; i < count; ++i) {
      const int64_t column = i * stride / leading, row = i * stride % leading;
      if ((row < rows && column < columns) || (leading - row < rows && column + 1 < columns)) return true;
    }
    return false;
  }
};

// A scalar on the host is read by the call, and one on the device when the product runs.
template <class T>
std::function<T()> scalar(const char* function, const Blas& blas, const T* pointer) {
  require(pointer != nullptr, kInvalid, "alpha or beta is null");
  if (!blas.scalars_on_device) return [value = *pointer] { return value; };
  return [range = DeviceRange(function, "a scalar", blas.device, pointer, sizeof(T), sizeof(T))] {
    return *range.open<T>();
  };
}

template <class T>
void multiply(Wide<T> alpha, const Matrices<T>& a, const Matrices<T>& b, Wide<T> beta, const Matrices<T>& c,
              bool tf32) {
  const int64_t m = c.rows, depth = alpha == 0 ? 0 : a.columns;
  std::vector<Wide<T>> left(m * depth), sums(m);
  for (int64_t matrix = 0; matrix < c.count; ++matrix) {
    for (int64_t p = 0; p < depth; ++p) {
      for (int64_t i = 0; i < m; ++i) left[p * m + i] = as_operand(a.start[a.offset(matrix, i, p)], tf32);
    }
    for (int64_t j = 0; j < c.columns; ++j) {
      std::fill(sums.begin(), sums.end(), 0);
      for (int64_t p = 0; p < depth; ++p) {
        const Wide<T> right = as_operand(b.start[b.offset(matrix, p, j)], tf32);
        for (int64_t i = 0; i < m; ++i) sums[i] += left[p * m + i] * right;
      }
      T* out = const_cast<T*>(c.start) + c.offset(matrix, 0, j);
      for (int64_t i = 0; i < m; ++i) out[i] = beta == 0 ? alpha * sums[i] : alpha * sums[i] + beta * out[i];
    }
  }
}

template <class T>
void require_valid(const Matrices<T>& x, const char* leading_too_small) {
  require(x.operation <= CUBLAS_OP_C, kInvalid, "there is no such operation");
  require(x.rows >= 0 && x.columns >= 0 && x.count >= 0, kInvalid, "m, n, k or the batch count is negative");
  require(x.leading >= std::max<int64_t>(1, x.stored_rows()), kInvalid, leading_too_small);
  require(x.stride >= 0, kInvalid, "a stride is negative, which the documentation does not provide for");
}

template <class T>
void gemm(const char* function, const Blas& blas, const Wide<T>* alpha_at, const Matrices<T>& a, const Matrices<T>& b,
          const Wide<T>* beta_at, const Matrices<T>& c) {
  require_valid(a, "lda is less than 1, or than the rows of A");
  require_valid(b, "ldb is less than 1, or than the rows of B");
  require_valid(c, "ldc is less than 1, or than m");
  if (c.rows == 0 || c.columns == 0 || c.count == 0) return;
  const auto alpha = scalar(function, blas, alpha_at), beta = scalar(function, blas, beta_at);
  const bool reads = a.columns > 0 && (blas.scalars_on_device || alpha() != 0);
  const auto range_of = [&](const char* name, const Matrices<T>& x, bool used) {
    return DeviceRange(function, name, blas.device, x.start, used ? x.extent() * sizeof(T) : 0, sizeof(T));
  };
  const DeviceRange in_a = range_of("A", a, reads), in_b = range_of("B", b, reads), out = range_of("C", c, true);
  if (c.overlap_each_other()) misuse("%s: the matrices of C overlap each other", function);
  if (!c.has_gaps() && ((!a.has_gaps() && out.overlaps(in_a)) || (!b.has_gaps() && out.overlaps(in_b)))) {
    misuse("%s: C overlaps A or B", function);
  }
  const DeviceRange workspace(function, "the workspace", blas.device, blas.workspace, blas.workspace_bytes);
  if (workspace.overlaps(in_a) || workspace.overlaps(in_b) || workspace.overlaps(out)) {
    misuse("%s: the workspace overlaps a matrix", function);
  }
  // To fill tens of megabytes would take longer than most products.
  const DeviceRange scratch(function, "the workspace", blas.device, blas.workspace,
                            std::min<size_t>(workspace.bytes(), 64 << 10));
  const CUresult status = enqueue(function, blas.stream, [=, tf32 = blas.tf32] {
    scratch.scribble();
    for (const DeviceRange& range : {in_a, in_b, out}) range.open();
    multiply(alpha(), a, b, beta(), c, tf32);
  });
  if (status != CUDA_SUCCESS) refuse(CUBLAS_STATUS_EXECUTION_FAILED);
}

}  // namespace

extern "C" {

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  // The real one would quietly take device 0.
  if (current_device() < 0) misuse("cublasCreate: this thread has no current context");
  return status_of<cublasStatus_t>(__func__, [&] {
    require(handle != nullptr, kInvalid, "the pointer for the result is null");
    *handle = Instances::add(std::shared_ptr<Blas>(new Blas{current_device()}));
  });
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  return with_handle(__func__, handle, [&](Blas& /*blas*/) { Instances::remove(handle); });
}

// As documented, this always goes back to the default workspace.
cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  return with_handle(__func__, handle, [&](Blas& blas) {
    blas.stream = stream;
    blas.workspace_bytes = 0;
  });
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void* workspace, size_t bytes) {
  return with_handle(__func__, handle, [&](Blas& blas) {
    require(reinterpret_cast<uintptr_t>(workspace) % 256 == 0, kInvalid, "the workspace is not aligned to 256 bytes");
    blas.workspace = static_cast<char*>(workspace);
    blas.workspace_bytes = DeviceRange("cublasSetWorkspace", "the workspace", blas.device, workspace, bytes).bytes();
  });
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
  return with_handle(__func__, handle, [&](Blas& blas) {
    const int precision = mode & ~CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
    require(precision <= CUBLAS_TF32_TENSOR_OP_MATH, kInvalid, "the mode does not exist, or is not emulated");
    blas.tf32 = precision == CUBLAS_TF32_TENSOR_OP_MATH || precision == CUBLAS_TENSOR_OP_MATH;
  });
}

cublasStatus_t cublasSetPointerMode(cublasHandle_t handle, cublasPointerMode_t mode) {
  return with_handle(__func__, handle,
                     [&](Blas& blas) { blas.scalars_on_device = mode == CUBLAS_POINTER_MODE_DEVICE; });
}

const char* cublasGetStatusString(cublasStatus_t status) {
  switch (status) {
    case CUBLAS_STATUS_SUCCESS: return "success";
    case CUBLAS_STATUS_NOT_INITIALIZED: return "the library was not initialized";
    case CUBLAS_STATUS_ALLOC_FAILED: return "the resource allocation failed";
    case CUBLAS_STATUS_INVALID_VALUE: return "an unsupported value or parameter was passed to the function";
    case CUBLAS_STATUS_EXECUTION_FAILED: return "the function failed to launch on the GPU";
    default: return "an error that the emulator never returns";
  }
}

#define DEFINE_GEMM(single, batched, T, Int)                                                                         \
  cublasStatus_t batched(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, Int m, Int n, Int k, \
                         const T* alpha, const T* a, Int lda, long long stride_a, const T* b, Int ldb,               \
                         long long stride_b, const T* beta, T* c, Int ldc, long long stride_c, Int count) {          \
    return with_handle(#batched, handle, [&](Blas& blas) {                                                           \
      gemm<T>(#batched, blas, alpha, {a, op_a, m, k, lda, stride_a, count}, {b, op_b, k, n, ldb, stride_b, count},   \
              beta, {c, CUBLAS_OP_N, m, n, ldc, stride_c, count});                                                   \
    });                                                                                                              \
  }                                                                                                                  \
  cublasStatus_t single(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, Int m, Int n, Int k,  \
                        const T* alpha, const T* a, Int lda, const T* b, Int ldb, const T* beta, T* c, Int ldc) {    \
    return with_handle(#single, handle, [&](Blas& blas) {                                                            \
      gemm<T>(#single, blas, alpha, {a, op_a, m, k, lda, 0, 1}, {b, op_b, k, n, ldb, 0, 1}, beta,                    \
              {c, CUBLAS_OP_N, m, n, ldc, 0, 1});                                                                    \
    });                                                                                                              \
  }
DEFINE_GEMM(cublasSgemm, cublasSgemmStridedBatched, float, int)
DEFINE_GEMM(cublasDgemm, cublasDgemmStridedBatched, double, int)
DEFINE_GEMM(cublasSgemm_64, cublasSgemmStridedBatched_64, float, int64_t)
DEFINE_GEMM(cublasDgemm_64, cublasDgemmStridedBatched_64, double, int64_t)
#undef DEFINE_GEMM

cublasStatus_t cublasGemmStridedBatchedEx_64(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b,
                                             int64_t m, int64_t n, int64_t k, const void* alpha, const void* a,
                                             cudaDataType a_type, int64_t lda, long long stride_a, const void* b,
                                             cudaDataType b_type, int64_t ldb, long long stride_b, const void* beta,
                                             void* c, cudaDataType type, int64_t ldc, long long stride_c, int64_t count,
                                             cublasComputeType_t computed, cublasGemmAlgo_t /*algorithm*/) {
  const char* function = __func__;
  return with_handle(function, handle, [&](Blas& blas) {
    require(a_type == type && b_type == type && (type == CUDA_R_16F || type == CUDA_R_16BF) &&
                computed == CUBLAS_COMPUTE_32F,
            kInvalid, "only one narrow type with float sums is emulated");
    const auto run = [&]<class T>(T /*zero*/) {
      gemm<T>(function, blas, static_cast<const float*>(alpha),
              {static_cast<const T*>(a), op_a, m, k, lda, stride_a, count},
              {static_cast<const T*>(b), op_b, k, n, ldb, stride_b, count}, static_cast<const float*>(beta),
              {static_cast<T*>(c), CUBLAS_OP_N, m, n, ldc, stride_c, count});
    };
    type == CUDA_R_16F ? run(astern::Half{}) : run(astern::BFloat16{});
  });
}

}  // extern "C"
}  // namespace emulator
