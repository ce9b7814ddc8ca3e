#include "kernels/cpu/matmul.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

#include "core/check.h"
#include "kernels/cpu/gemm.h"
#include "kernels/cpu/parallel.h"
#include "kernels/cpu/partial_sums.h"
#include "kernels/divide_up.h"

namespace astern::kernels::cpu {
namespace {

/// Threads that share out rows each read all of b. If they must copy b, or it is large, each needs this many rows to
/// repay that cost.
constexpr int64_t kRowsThatRepayB = 64;
constexpr int64_t kRowUnit = 8;
constexpr int64_t kSmallMatrix = 1 << 17;  // In elements.
constexpr int64_t kLeastDepthOfDots = 16;

/// The matrix at `index`, which counts through the batch in row-major order.
Matrix matrix_at(const Matmul& matmul, const Buffer& buffer, int64_t rows, int64_t columns, const Dims& strides,
                 int64_t index) {
  const size_t rank = matmul.batch.size();
  int64_t offset = 0;
  for (size_t d = rank; d-- > 0;) {
    offset += index % matmul.batch[d] * strides[d];
    index /= matmul.batch[d];
  }
  return {static_cast<char*>(buffer.data) + offset * elementSize(matmul.dtype), rows, columns, strides[rank],
          strides[rank + 1]};
}

struct Tile {
  int64_t rows, columns;
};

/// Into how many rows of tiles the result is cut, of `parts` tiles in all.
int64_t rows_of_tiles(const Matmul& matmul, int64_t parts) {
  // A tile reads its rows of a, and reads and copies its columns of b.
  constexpr int64_t kCostOfColumn = 2;
  const auto cost = [&](int64_t down) { return matmul.m / down + kCostOfColumn * matmul.n * down / parts; };
  // A small b costs nothing. Rows are then best, since the loops before and after a product are shared out by rows too.
  const bool is_b_small = matmul.k * matmul.n <= kSmallMatrix;
  const int64_t enough = matmul.b_strides.back() == 1 ? kRowUnit : kRowsThatRepayB;
  int64_t best = 1;
  for (int64_t down = 2; down <= parts; ++down) {
    if (parts % down == 0 && (cost(down) <= cost(best) || (is_b_small && matmul.m / down >= enough))) best = down;
  }
  return best;
}

/// Chooses the part of the result that one task computes, which changes no result. A large product has several tasks
/// for each thread, so that the threads can end together.
Tile choose_tile(const Matmul& matmul, int64_t batch, int64_t threads, int64_t panel_width) {
  constexpr int64_t kTasksPerThread = 8, kLeastSide = 384;
  const int64_t parts = batch >= 4 * threads ? 1 : threads / std::gcd(batch, threads),
                down = rows_of_tiles(matmul, parts);
  Tile tile{divide_up(matmul.m, down), divide_up(matmul.n, parts / down)};
  for (int64_t tasks = batch * parts; tasks < kTasksPerThread * threads; tasks *= 2) {
    int64_t& longer = tile.rows >= tile.columns ? tile.rows : tile.columns;
    if (longer < 2 * kLeastSide) break;
    longer = divide_up(longer, 2);
  }
  return {divide_up(tile.rows, kRowUnit) * kRowUnit, divide_up(tile.columns, panel_width) * panel_width};
}

Dims transposed(Dims strides) {
  if (!strides.empty()) std::swap(strides.back(), strides.end()[-2]);
  return strides;
}

/// A result of one column would fill only one lane of each vector. So this computes the transposed product instead,
/// whose one row lies in the same memory.
void multiply_as_row(const Matmul& matmul, Dtype result, ArrayRef<Buffer> buffers, Target target) {
  SmallVector<Buffer, 5> swapped = buffers;
  std::swap(swapped[0], swapped[1]);
  multiply({matmul.dtype, matmul.batch, 1, matmul.m, matmul.k, transposed(matmul.b_strides),
            transposed(matmul.a_strides), transposed(matmul.addend_strides), matmul.scale_dtype},
           result, swapped, target);
}

/// Whether the matrices are so small that plain loops are quicker than a call of generated code for each.
bool is_batch_of_tiny(const Matmul& matmul) {
  constexpr int64_t kMostSide = 4, kLeastBatch = 16;
  return !matmul.batch.empty() && matmul.batch.back() >= kLeastBatch && isFloatingType(matmul.dtype) &&
         !is_narrow(matmul.dtype) && !matmul.has_addend() && std::max({matmul.m, matmul.n, matmul.k}) <= kMostSide;
}

/// Multiplies `count` matrices, which start at those given and follow along the batch's last dimension.
template <class T, int kDepth>
void multiply_tiny(const Matmul& matmul, const Matrix& a, const Matrix& b, T* c, int64_t count) {
  const int64_t a_step = matmul.a_strides.end()[-3], b_step = matmul.b_strides.end()[-3];
  for (int64_t index = 0; index < count; ++index) {
    for (int64_t i = 0; i < a.rows; ++i) {
      const T* row = reinterpret_cast<const T*>(a.data) + index * a_step + i * a.row_stride;
      const T* column = reinterpret_cast<const T*>(b.data) + index * b_step;
      for (int64_t j = 0; j < b.columns; ++j, column += b.column_stride) {
        T sum = 0;
#pragma GCC unroll 4
        for (int k = 0; k < kDepth; ++k) sum += row[k * a.column_stride] * column[k * b.row_stride];
        *c++ = sum;
      }
    }
  }
}

template <class T>
void multiply_batch_of_tiny(const Matmul& matmul, ArrayRef<Buffer> buffers, int64_t batch) {
  constexpr int64_t kMatricesInTask = 1024;
  constexpr std::array kByDepth{multiply_tiny<T, 1>, multiply_tiny<T, 2>, multiply_tiny<T, 3>, multiply_tiny<T, 4>};
  const int64_t run = matmul.batch.back(), tasks_in_run = divide_up(run, kMatricesInTask);
  parallel_for(
      batch / run * tasks_in_run, std::min<int64_t>(batch / kMatricesInTask, usable_threads()), [&](int64_t task) {
        const int64_t within = task % tasks_in_run * kMatricesInTask, first = task / tasks_in_run * run + within;
        kByDepth[matmul.k - 1](matmul, matrix_at(matmul, buffers[0], matmul.m, matmul.k, matmul.a_strides, first),
                               matrix_at(matmul, buffers[1], matmul.k, matmul.n, matmul.b_strides, first),
                               static_cast<T*>(buffers[2].data) + first * matmul.m * matmul.n,
                               std::min(kMatricesInTask, run - within));
      });
}

/// Into how many pieces the depth is cut, by shape alone. A small result offers few tasks, each of which would read
/// most of both operands.
int64_t pieces_of_depth(const Matmul& matmul, int64_t batch) {
  constexpr int64_t kMostPieces = 64, kMostResult = 1 << 16, kElementsPerTerm = 64;
  if (batch > 1 || !isFloatingType(matmul.dtype) || matmul.m * matmul.n > kMostResult) return 1;
  // A piece must be deep enough to be worth its partial result.
  const int64_t least_depth = std::max(Gemm::kMostDepth, matmul.m * matmul.n / kElementsPerTerm);
  const int64_t pieces = std::min(kMostPieces, matmul.k / least_depth);
  return pieces < 4 ? 1 : pieces & ~int64_t{1};
}

}  // namespace

void multiply(const Matmul& matmul, Dtype result, ArrayRef<Buffer> buffers, Target target) {
  const Dtype dtype = matmul.dtype;
  const int64_t m = matmul.m, n = matmul.n, k = matmul.k, batch = checked_numel(matmul.batch, "matmul");
  ASTERN_ASSERT(buffers.size() == matmul.num_buffers() && dtype != kBool);
  if (batch == 0 || m == 0 || n == 0) return;
  const Matrix all_of_c{static_cast<char*>(buffers.back().data), batch * m, n, n, 1};
  if (k == 0) {
    std::memset(all_of_c.data, 0, batch * m * n * elementSize(result));
    return;
  }

  if (is_batch_of_tiny(matmul))
    return (dtype == kFloat32 ? multiply_batch_of_tiny<float> : multiply_batch_of_tiny<double>)(matmul, buffers, batch);
  if (n == 1 && m > 1 && (!matmul.has_addend() || matmul.addend_strides.end()[-2] == 1)) {
    return multiply_as_row(matmul, result, buffers, target);
  }
  const bool takes_dots =
      m == 1 && k >= kLeastDepthOfDots && matmul.a_strides.back() == 1 && matmul.b_strides.end()[-2] == 1;

  double scale = 1;
  if (matmul.scale_dtype) {
    const void* given = buffers[3].data;
    scale = *matmul.scale_dtype == kFloat32 ? *static_cast<const float*>(given) : *static_cast<const double*>(given);
  }
  const auto narrow_scale = static_cast<float>(scale);
  const void* typed_scale = !matmul.scale_dtype ? nullptr
                            : dtype == kFloat32 ? static_cast<const void*>(&narrow_scale)
                                                : &scale;

  const int64_t pieces = pieces_of_depth(matmul, batch);
  const Dtype written = pieces > 1 ? wide(dtype) : result;
  const Gemm& gemm = Gemm::get(dtype, written, target);
  const double work = static_cast<double>(batch * std::max(m, kRowUnit / 2) * n) * static_cast<double>(k);
  const int64_t threads = threads_for_products(work);
  const auto run = [&](const Matrix& a, const Matrix& b, const Matrix& c, const Addend& addend) {
    takes_dots ? gemm.dot_products(a, b, c, addend) : gemm(a, b, c, addend);
  };
  const auto a_at = [&](int64_t index) { return matrix_at(matmul, buffers[0], m, k, matmul.a_strides, index); };
  const auto b_at = [&](int64_t index) { return matrix_at(matmul, buffers[1], k, n, matmul.b_strides, index); };
  const auto addend_at = [&](int64_t index) {
    return matmul.has_addend() ? matrix_at(matmul, buffers[2], m, n, matmul.addend_strides, index) : Matrix{};
  };

  if (pieces > 1) {
    const PartialSums sums(result, m * n, pieces, all_of_c.data);
    const int64_t down = std::min(divide_up(threads, pieces), divide_up(m, kRowUnit));
    parallel_for(pieces * down, threads, [&](int64_t task) {
      const int64_t piece = task / down, first = k * piece / pieces, depth = k * (piece + 1) / pieces - first;
      const int64_t top = m * (task % down) / down, rows = m * (task % down + 1) / down - top;
      run(a_at(0).block(top, rows, first, depth, dtype), b_at(0).block(first, depth, 0, n, dtype),
          Matrix{sums.part(piece), m, n, n, 1}.block(top, rows, 0, n, written), {});
    });
    return sums.finish(n, {addend_at(0), typed_scale});
  }

  const Tile tile = threads == 1 ? Tile{m, n} : choose_tile(matmul, batch, threads, gemm.panel_width());
  const int64_t down = divide_up(m, tile.rows), across = divide_up(n, tile.columns);
  parallel_for(batch * down * across, threads, [&](int64_t task) {
    const int64_t index = task / (down * across);
    const int64_t top = task / across % down * tile.rows, left = task % across * tile.columns;
    const int64_t rows = std::min(tile.rows, m - top), columns = std::min(tile.columns, n - left);
    run(a_at(index).block(top, rows, 0, k, dtype), b_at(index).block(0, k, left, columns, dtype),
        all_of_c.block(index * m + top, rows, left, columns, result),
        {addend_at(index).block(top, rows, left, columns, dtype), typed_scale});
  });
}

}  // namespace astern::kernels::cpu
