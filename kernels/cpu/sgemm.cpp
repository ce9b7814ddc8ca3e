#include <oneapi/dnnl/dnnl.h>

#include "core/check.h"
#include "kernels/cpu/gemm.h"
#include "kernels/cpu/openmp.h"

namespace astern::kernels::cpu {
namespace {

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
