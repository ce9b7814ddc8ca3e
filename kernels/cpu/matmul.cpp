#include "kernels/cpu/matmul.h"

#include <algorithm>
#include <cstring>

#include "core/allocator.h"
#include "core/check.h"
#include "kernels/cpu/gemm.h"
#include "kernels/cpu/parallel.h"

namespace astern::kernels::cpu {
namespace {

/// The multiply-adds that pay for another thread.
constexpr double kWorkPerThread = 1 << 18;
constexpr int64_t kMostTasks = 64;
constexpr int64_t kTileUnit = 16;

int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

/// One operand: a matrix for each point of the batch.
class Matrices {
 public:
  Matrices(const Matmul& matmul, const Buffer& buffer, int64_t rows, int64_t columns, const Dims& strides)
      : matmul_(matmul), data_(buffer.data), rows_(rows), columns_(columns), strides_(strides) {
    ASTERN_ASSERT(strides.size() == matmul.batch.size() + 2);
    if (matmul.dtype == kFloat32 && !at(0).suits_blas()) pack(buffer);
  }

  /// `index` counts through the batch in row-major order.
  Matrix at(int64_t index) const {
    const size_t rank = matmul_.batch.size();
    int64_t offset = 0;
    for (size_t d = rank; d-- > 0;) {
      offset += index % matmul_.batch[d] * strides_[d];
      index /= matmul_.batch[d];
    }
    char* first = static_cast<char*>(data_) + offset * elementSize(matmul_.dtype);
    return {first, rows_, columns_, strides_[rank], strides_[rank + 1]};
  }

 private:
  /// Makes a contiguous copy, in which matrices that were shared stay so.
  void pack(const Buffer& source) {
    LoopNest copy;
    for (size_t d = 0; d < matmul_.batch.size(); ++d) copy.extents.push_back(strides_[d] == 0 ? 1 : matmul_.batch[d]);
    copy.extents.append({rows_, columns_});
    const Layout layout = Layout::contiguous(copy.extents);
    const int16_t element = copy.add({.kind = Instruction::Kind::kLoad, .access = copy.add_access(strides_)});
    copy.add({.kind = Instruction::Kind::kStore, .access = copy.add_access(layout.strides), .args = {element, -1, -1}});

    packed_ = memory::Block(layout.numel() * static_cast<int64_t>(sizeof(float)));
    data_ = packed_.data();
    cpu_backend().run(copy, {source, Buffer{data_, layout.numel()}});
    for (size_t d = 0; d < strides_.size(); ++d) strides_[d] = copy.extents[d] == 1 ? 0 : layout.strides[d];
  }

  const Matmul& matmul_;
  void* data_;
  int64_t rows_, columns_;
  Dims strides_;
  memory::Block packed_;
};

struct Tile {
  int64_t rows, columns;
};

/// Each tile packs its operands again, so twice the tiles must have eight times the work to share.
Tile choose_tile(const Matmul& matmul, int64_t batch, double work) {
  Tile tile{matmul.m, matmul.n};
  for (int64_t tasks = batch; tasks < kMostTasks; tasks *= 2) {
    const auto count = static_cast<double>(tasks);
    int64_t& longer = tile.rows >= tile.columns ? tile.rows : tile.columns;
    if (work < 2 * kWorkPerThread * count * count * count || longer < 2 * kTileUnit) break;
    longer = divide_up(longer, 2 * kTileUnit) * kTileUnit;
  }
  return tile;
}

}  // namespace

void multiply(const Matmul& matmul, ArrayRef<Buffer> buffers, Target target) {
  const auto& [dtype, batch_sizes, m, n, k, a_strides, b_strides] = matmul;
  ASTERN_ASSERT(buffers.size() == 3 && dtype != kBool);
  const int64_t batch = checked_numel(batch_sizes, "matmul");
  if (batch == 0 || m == 0 || n == 0) return;
  const Matrix all_of_c{static_cast<char*>(buffers[2].data), batch * m, n, n, 1};
  if (k == 0) {
    std::memset(all_of_c.data, 0, batch * m * n * elementSize(dtype));
    return;
  }

  const Matrices a(matmul, buffers[0], m, k, a_strides), b(matmul, buffers[1], k, n, b_strides);
  const TiledGemm* tiled_gemm = dtype == kFloat32 ? nullptr : &TiledGemm::get(dtype, target);
  const double work = static_cast<double>(batch * m * n) * static_cast<double>(k);
  const Tile tile = choose_tile(matmul, batch, work);
  const int64_t down = divide_up(m, tile.rows), across = divide_up(n, tile.columns);
  const auto threads = static_cast<int64_t>(std::min<double>(work / kWorkPerThread, usable_threads()));

  parallel_for(batch * down * across, threads, [&](int64_t task) {
    const int64_t index = task / (down * across);
    const int64_t top = task / across % down * tile.rows, left = task % across * tile.columns;
    const int64_t rows = std::min(tile.rows, matmul.m - top), columns = std::min(tile.columns, matmul.n - left);
    const Matrix x = a.at(index).block(top, rows, 0, matmul.k, matmul.dtype);
    const Matrix y = b.at(index).block(0, matmul.k, left, columns, matmul.dtype);
    const Matrix z = all_of_c.block(index * matmul.m + top, rows, left, columns, matmul.dtype);
    tiled_gemm ? (*tiled_gemm)(x, y, z) : sgemm(x, y, z);
  });
}

}  // namespace astern::kernels::cpu
