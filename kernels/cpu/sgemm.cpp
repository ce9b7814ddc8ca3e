#include <dlfcn.h>
#include <oneapi/dnnl/dnnl.h>

#include "core/check.h"
#include "kernels/cpu/gemm.h"

namespace astern::kernels::cpu {
namespace {

/// Holds this thread's OpenMP setting at one while it lives, so that oneDNN starts no threads beside TBB's.
class OneOpenMpThread {
 public:
  OneOpenMpThread() : previous_(runtime().get ? runtime().get() : 1) {
    if (previous_ != 1) runtime().set(1);
  }
  OneOpenMpThread(const OneOpenMpThread&) = delete;
  ~OneOpenMpThread() {
    if (previous_ != 1) runtime().set(previous_);
  }

 private:
  /// Found by name, because it must be the runtime that oneDNN was linked with, if any, and not this compiler's.
  struct Runtime {
    int (*get)() = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "omp_get_max_threads"));
    void (*set)(int) = reinterpret_cast<void (*)(int)>(dlsym(RTLD_DEFAULT, "omp_set_num_threads"));
  };
  static const Runtime& runtime() {
    static const Runtime instance;
    return instance;
  }

  int previous_;
};

struct BlasOperand {
  explicit BlasOperand(const Matrix& matrix) : data(reinterpret_cast<float*>(matrix.data)) {
    const Matrix stored = matrix.has_dense_rows() ? matrix : matrix.transposed();
    transpose = matrix.has_dense_rows() ? 'N' : 'T';
    leading = stored.rows == 1 ? stored.columns : stored.row_stride;
  }

  float* data;
  char transpose;
  int64_t leading;
};

}  // namespace

void sgemm(const Matrix& a, const Matrix& b, const Matrix& c) {
  const BlasOperand x(a), y(b), z(c);
  const OneOpenMpThread serial;
  const dnnl_status_t status = dnnl_sgemm(x.transpose, y.transpose, c.rows, c.columns, a.columns, 1, x.data, x.leading,
                                          y.data, y.leading, 0, z.data, z.leading);
  if (status != dnnl_success) {
    fail("matmul: oneDNN failed with status {} on [{}, {}] by [{}, {}]", static_cast<int>(status), a.rows, a.columns,
         b.rows, b.columns);
  }
}

}  // namespace astern::kernels::cpu
