#include "kernels/cuda/matmul_plan.h"

#include <algorithm>
#include <utility>

#include "kernels/cuda/copy_nest.h"

namespace astern::kernels::cuda {
namespace {

struct Matrices {
  std::optional<LeadingDimension> leading() const {
    return LeadingDimension::of(rows, columns, row_stride, column_stride);
  }

  Dims batch_strides;
  int64_t rows, columns, row_stride, column_stride;
};

class MatmulPlanner {
 public:
  explicit MatmulPlanner(const Matmul& matmul)
      : dtype_(matmul.dtype),
        a_{{}, matmul.m, matmul.k, matmul.a_strides.end()[-2], matmul.a_strides.back()},
        b_{{}, matmul.k, matmul.n, matmul.b_strides.end()[-2], matmul.b_strides.back()} {
    for (size_t d = 0; d < matmul.batch.size(); ++d) {
      if (matmul.batch[d] == 1) continue;
      batch_.push_back(matmul.batch[d]);
      a_.batch_strides.push_back(matmul.a_strides[d]);
      b_.batch_strides.push_back(matmul.b_strides[d]);
    }
  }

  // Folding may spare either operand its copy, and a copy of `a` may allow more folding.
  MatmulPlan plan() {
    fold_into_rows();
    std::optional<OperandCopy> a_copy = copy_if_needed(a_);
    fold_into_rows();
    std::optional<OperandCopy> b_copy = copy_if_needed(b_);
    const Gemm gemm{dtype_, checked_numel(batch_, "matmul"), a_.rows, b_.columns, a_.columns, operand(a_), operand(b_)};
    return {gemm, {std::move(a_copy), std::move(b_copy)}};
  }

 private:
  // Matrices that share their `b` and lie one below the other are one taller matrix, and so are their results.
  void fold_into_rows() {
    while (!batch_.empty() && b_.batch_strides.back() == 0) {
      const int64_t rows = a_.rows * batch_.back(), stride = a_.rows == 1 ? a_.batch_strides.back() : a_.row_stride;
      if (a_.batch_strides.back() != a_.rows * stride ||
          !LeadingDimension::of(rows, a_.columns, stride, a_.column_stride))
        return;
      a_.rows = rows;
      a_.row_stride = stride;
      for (Dims* list : {&batch_, &a_.batch_strides, &b_.batch_strides}) list->pop_back();
    }
  }

  bool has_one_batch_stride(const Matrices& matrices) const {
    for (size_t d = 1; d < batch_.size(); ++d) {
      if (matrices.batch_strides[d - 1] != matrices.batch_strides[d] * batch_[d]) return false;
    }
    return true;
  }

  // If cuBLAS cannot take `matrices`, plans a copy and makes `matrices` describe it. The copy keeps the order of rows
  // and columns in memory, so that its reads are coalesced.
  std::optional<OperandCopy> copy_if_needed(Matrices& matrices) const {
    auto& [batch_strides, rows, columns, row_stride, column_stride] = matrices;
    if (matrices.leading() && has_one_batch_stride(matrices)) return std::nullopt;
    const bool is_shared = std::ranges::all_of(batch_strides, [](int64_t stride) { return stride == 0; });
    const bool is_by_columns = row_stride != 0 && row_stride < column_stride;
    Dims sizes = is_shared ? Dims() : batch_, from = is_shared ? Dims() : batch_strides;
    sizes.append(is_by_columns ? Dims{columns, rows} : Dims{rows, columns});
    from.append(is_by_columns ? Dims{column_stride, row_stride} : Dims{row_stride, column_stride});
    const Layout to = Layout::contiguous(sizes);
    if (!is_shared) batch_strides = IntArrayRef(to.strides).slice(0, batch_.size());
    row_stride = is_by_columns ? 1 : columns;
    column_stride = is_by_columns ? rows : 1;
    return OperandCopy{copy_nest(dtype_, sizes, from, to.strides), to.numel()};
  }

  Gemm::Operand operand(const Matrices& matrices) const {
    return {matrices.leading().value(), batch_.empty() ? 0 : matrices.batch_strides.back()};
  }

  Dtype dtype_;
  Dims batch_;  // The batch's sizes, without those of 1.
  Matrices a_, b_;
};

}  // namespace

MatmulPlan plan_matmul(const Matmul& matmul) { return MatmulPlanner(matmul).plan(); }

}  // namespace astern::kernels::cuda
