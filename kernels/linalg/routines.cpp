#include "kernels/linalg/routines.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "core/allocator.h"
#include "core/check.h"
#include "kernels/linalg/elimination.h"
#include "kernels/linalg/exponential.h"
#include "kernels/linalg/fourier.h"
#include "kernels/linalg/lapack.h"
#include "kernels/linalg/tiny.h"

namespace astern::kernels::linalg {
namespace {

using enum MatrixRoutine::Kind;
constexpr size_t kMostResults = 4;
using Results = std::array<void*, kMostResults>;

// Goes through consecutive matrices of the batch.
template <class T>
class Cursor {
 public:
  Cursor(const MatrixCall& call, ArrayRef<Buffer> buffers, int64_t first) : call_(call), index_(call.batch.size()) {
    const size_t rank = call.batch.size();
    for (size_t d = rank; d-- > 0; first /= call.batch[d]) index_[d] = first % call.batch[d];
    for (const MatrixRoutine::Shape& shape : call.routine.operands()) {
      if (count_ == operands_.size()) break;
      const Dims& strides = call.strides[count_];
      const int64_t offset = std::inner_product(index_.begin(), index_.end(), strides.begin(), int64_t{0});
      operands_[count_] = {static_cast<T*>(buffers[count_].data) + offset, shape.rows, shape.columns, strides[rank],
                           strides[rank + 1]};
      ++count_;
    }
  }

  const Dense<T>& operator[](size_t operand) const { return operands_[operand]; }

  // It must not be at the last matrix.
  void advance() {
    for (size_t d = index_.size(); d-- > 0;) {
      const int64_t step = index_[d] + 1 < call_.batch[d] ? 1 : -index_[d];
      index_[d] += step;
      for (size_t i = 0; i < count_; ++i) operands_[i].data += step * call_.strides[i][d];
      if (step == 1) return;
    }
  }

 private:
  const MatrixCall& call_;
  Dims index_;
  size_t count_ = 0;
  std::array<Dense<T>, 2> operands_{};
};

// Calls `work(cursor, results)` for matrices `first` to `end - 1`. A result that has no buffer gets scratch memory, or
// a null address if it is `optional`.
template <class Element, class Work>
void for_each_matrix(const MatrixCall& call, ArrayRef<Buffer> buffers, int64_t first, int64_t end, bool optional,
                     const Work& work) {
  Results results{};
  std::array<int64_t, kMostResults> steps{};
  std::array<memory::Block, kMostResults> scratch;
  const ArrayRef<Buffer> given = buffers.slice(call.routine.operands().size());
  for (size_t i = 0; const auto& [rows, columns, dtype] : call.routine.results()) {
    const int64_t bytes = rows * columns * static_cast<int64_t>(elementSize(dtype));
    if (i >= given.size() && !optional) scratch[i] = memory::Block(bytes);
    steps[i] = i < given.size() ? bytes : 0;
    results[i] = i < given.size() ? static_cast<char*>(given[i].data) + first * bytes : scratch[i].data();
    ++i;
  }
  for (Cursor<Element> cursor(call, buffers, first);; cursor.advance()) {
    work(cursor, results);
    if (++first == end) return;
    for (size_t i = 0; i < kMostResults; ++i) results[i] = static_cast<char*>(results[i]) + steps[i];
  }
}

// Calls `work(group, cursor)` for each array of what `describe(cursor, results)` gives for those matrices. Spare places
// in the last repeat its first.
template <class T, class Group, class Describe, class Work>
void for_each_group(const MatrixCall& call, ArrayRef<Buffer> buffers, int64_t first, int64_t end,
                    const Describe& describe, const Work& work) {
  Group group;
  size_t count = 0;
  int64_t left = end - first;
  for_each_matrix<T>(call, buffers, first, end, /*optional=*/true,
                     [&](const Cursor<T>& operands, const Results& results) {
                       group[count++] = describe(operands, results);
                       if (--left > 0 && count < group.size()) return;
                       std::fill(group.begin() + count, group.end(), group[0]);
                       work(group, operands);
                       count = 0;
                     });
}

template <class T, int kSize>
[[gnu::flatten]] void eliminate_tiny(const MatrixCall& call, ArrayRef<Buffer> buffers, int64_t first, int64_t end) {
  const bool solves = call.routine.kind == kSolve;
  const auto describe = [&](const Cursor<T>& operands, const Results& results) {
    return TinySystem<T>{operands[0].data,
                         operands[1].data,
                         static_cast<T*>(results[0]),
                         static_cast<T*>(results[solves ? 2 : 0]),
                         static_cast<int32_t*>(results[1]),
                         static_cast<int32_t*>(results[solves ? 3 : 2])};
  };
  for_each_group<T, typename TinyLu<T, kSize>::Systems>(call, buffers, first, end, describe,
                                                        [&](const auto& systems, const Cursor<T>& operands) {
                                                          const TinyLu<T, kSize> lu(systems, operands[0]);
                                                          if (solves) lu.solve(operands[1]);
                                                          lu.write();
                                                        });
}

void order_rows(const Dense<int32_t>& pivots, int64_t* order, int64_t count) {
  std::iota(order, order + count, 0);
  for (int64_t i = 0; i < pivots.rows; ++i) std::swap(order[i], order[std::clamp<int64_t>(pivots(i, 0), 1, count) - 1]);
}

template <class T>
void run_one(const MatrixRoutine& routine, const Machine<T>& machine, const Cursor<T>& operands,
             const Results& results) {
  const Eliminator<T> eliminator(machine);
  const auto copy_to = [&](const Dense<T>& from, void* memory) {
    const Dense<T> copy = Dense<T>::packed(memory, from.rows, from.columns);
    machine.copy(from, copy);
    return copy;
  };
  auto* status = static_cast<int32_t*>(results[1]);
  switch (routine.kind) {
    case kCholesky: {
      const Dense<T> u = copy_to(operands[0], results[0]);
      *status = eliminator.cholesky(u);
      for (int64_t i = 1; i < u.rows; ++i) std::fill_n(&u(i, 0), i, 0);
      return;
    }
    case kLu: *status = eliminator.lu(copy_to(operands[0], results[0]), static_cast<int32_t*>(results[2])); return;
    case kSolve: {
      const Dense<T> lu = copy_to(operands[0], results[2]), x = copy_to(operands[1], results[0]);
      auto* pivots = static_cast<int32_t*>(results[3]);
      *status = eliminator.lu(lu, pivots);
      for (int64_t i = 0; i < x.rows; ++i) {
        if (pivots[i] != i + 1) std::swap_ranges(&x(i, 0), &x(i, 0) + x.columns, &x(pivots[i] - 1, 0));
      }
      eliminator.solve(lu, {.is_upper = false, .has_unit_diagonal = true}, x);
      return eliminator.solve(lu, {.is_upper = true, .has_unit_diagonal = false}, x);
    }
    case kSolveTriangular:
      return eliminator.solve(operands[0], {routine.is_upper, routine.has_unit_diagonal},
                              copy_to(operands[1], results[0]));
    case kExponential: return exponential(machine, operands[0], static_cast<T*>(results[0]));
    default: return decompose(routine, machine, operands[0], results.data());
  }
}

class PlainKernel final : public Kernel {
 public:
  explicit PlainKernel(MatrixCall call) : call_(std::move(call)) {}

  void run(ArrayRef<Buffer> buffers) const override {
    call_.routine.dtype == kFloat32 ? run_routine(call_, buffers, Machine<float>())
                                    : run_routine(call_, buffers, Machine<double>());
  }

 private:
  MatrixCall call_;
};

}  // namespace

template <class T>
void run_routine(const MatrixCall& call, ArrayRef<Buffer> buffers, const Machine<T>& machine) {
  const MatrixRoutine& routine = call.routine;
  if (routine.kind == kFourier) return transform_lines(call, buffers, machine);
  const auto run = [&](int64_t first, int64_t end) {
    constexpr std::array kTiny{eliminate_tiny<T, 1>, eliminate_tiny<T, 2>, eliminate_tiny<T, 3>,
                               eliminate_tiny<T, kMostTiny>};
    if ((routine.kind == kLu || routine.kind == kSolve) && routine.m == routine.n && routine.n <= kMostTiny)
      return kTiny[routine.n - 1](call, buffers, first, end);
    if (routine.kind == kRowOrder) {
      return for_each_matrix<int32_t>(call, buffers, first, end, false,
                                      [&](const Cursor<int32_t>& operands, const Results& results) {
                                        order_rows(operands[0], static_cast<int64_t*>(results[0]), routine.n);
                                      });
    }
    for_each_matrix<T>(call, buffers, first, end, false, [&](const Cursor<T>& operands, const Results& results) {
      if (routine.kind != kLeastSquares) return run_one(routine, machine, operands, results);
      solve_least_squares(machine, operands[0], operands[1], *static_cast<const double*>(buffers[2].data),
                          results.data());
    });
  };
  const int64_t count = checked_numel(call.batch, routine.name());
  const bool is_lapack = routine.kind >= kQr;  // It takes one caller at a time.
  count == 1 || is_lapack ? run(0, count)
                          : machine.share(count, call.multiply_adds() / static_cast<double>(count), run);
}

std::unique_ptr<const Kernel> make_kernel(const MatrixCall& call) { return std::make_unique<PlainKernel>(call); }

template void run_routine(const MatrixCall&, ArrayRef<Buffer>, const Machine<float>&);
template void run_routine(const MatrixCall&, ArrayRef<Buffer>, const Machine<double>&);

}  // namespace astern::kernels::linalg
