#include "kernels/cpu/matrix_routines.h"

#include <algorithm>

#include "kernels/cpu/gemm.h"
#include "kernels/cpu/parallel.h"
#include "kernels/divide_up.h"
#include "kernels/linalg/routines.h"

namespace astern::kernels::cpu {
namespace {

using linalg::Dense;

template <class T>
Matrix as_matrix(const Dense<T>& a) {
  return {reinterpret_cast<char*>(a.data), a.rows, a.columns, a.row_stride, a.column_stride};
}

template <class T>
class ThreadedMachine final : public linalg::Machine<T> {
 public:
  explicit ThreadedMachine(Target target)
      : target_(target),
        gemm_(Gemm::get(dtype_of<T>(), target)),
        copier_(Copier::get(dtype_of<T>(), dtype_of<T>(), target)) {}

  void add_product(const Dense<T>& c, T scale, const Dense<T>& a, const Dense<T>& b) const override {
    const double work = static_cast<double>(c.rows * c.columns) * static_cast<double>(a.columns);
    if (work <= kLeastForCall) return linalg::Machine<T>::add_product(c, scale, a, b);
    const bool cuts_rows = c.rows > c.columns;
    const int64_t unit = cuts_rows ? kRowUnit : gemm_.panel_width(), length = std::max(c.rows, c.columns);
    const int64_t threads = threads_for_products(work), each = divide_up(length, threads * unit) * unit;
    parallel_for(divide_up(length, each), threads, [&](int64_t task) {
      const int64_t first = task * each, count = std::min(each, length - first);
      const Matrix part = as_matrix(cuts_rows ? c.some_rows(first, count) : c.some_columns(first, count));
      gemm_(as_matrix(cuts_rows ? a.some_rows(first, count) : a),
            as_matrix(cuts_rows ? b : b.some_columns(first, count)), part, {part, &scale});
    });
  }

  void copy(const Dense<T>& from, const Dense<T>& to) const override {
    if (to.rows * to.columns <= kLeastForCall) return linalg::Machine<T>::copy(from, to);
    share(divide_up(to.rows, kCopiedRows), static_cast<double>(kCopiedRows * to.columns) / 4,
          [&](int64_t first, int64_t end) {
            const int64_t top = first * kCopiedRows, height = std::min(end * kCopiedRows, to.rows) - top;
            copier_(as_matrix(from.some_rows(top, height)), as_matrix(to.some_rows(top, height)));
          });
  }

  int vector_bytes() const override { return target_.lanes() * static_cast<int>(sizeof(float)); }

  void share(int64_t count, double steps, FunctionRef<void(int64_t, int64_t)> work) const override {
    constexpr double kStepsPerThread = 1 << 13;
    const double worth = static_cast<double>(count) * steps / kStepsPerThread;
    const int64_t threads =
        worth < 2 ? 1 : std::min(count, static_cast<int64_t>(std::min<double>(worth, usable_threads())));
    if (threads == 1) return work(0, count);
    parallel_for(threads, threads, [&](int64_t task) { work(count * task / threads, count * (task + 1) / threads); });
  }

 private:
  static constexpr int64_t kLeastForCall = 128, kRowUnit = 8, kCopiedRows = 64;

  Target target_;
  const Gemm& gemm_;
  const Copier& copier_;
};

}  // namespace

void run_matrix_routine(const MatrixCall& call, ArrayRef<Buffer> buffers, Target target) {
  if (call.routine.dtype == kFloat32) return linalg::run_routine(call, buffers, ThreadedMachine<float>(target));
  linalg::run_routine(call, buffers, ThreadedMachine<double>(target));
}

}  // namespace astern::kernels::cpu
