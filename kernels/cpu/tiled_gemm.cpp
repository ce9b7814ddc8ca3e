#include <algorithm>
#include <array>
#include <atomic>

#include "core/dispatch.h"
#include "kernels/cpu/gemm.h"
#include "kernels/cpu/generation.h"

namespace astern::kernels::cpu {
namespace {

using ir::Value;
using ir::Values;

// A tile of c stays in 12 registers, which leaves 3 of AVX2's 16 for the operands.
constexpr int kTileRows = 6;
constexpr int kTileVectors = 2;

// A panel of b stays in the first-level cache while the rows of a block of a, in the second, go past it.
constexpr int64_t kPanelDepth = 128;
constexpr int64_t kMostPanelRowBytes = int64_t{kTileVectors} * 64;
constexpr int64_t kBlockRows = int64_t{32} * kTileRows;

struct PanelProduct {
  Matrix a;
  const void* panel;  // As many rows as a has columns, each padded to the width of a tile.
  Matrix c;
  int64_t adds;  // Whether c holds the sum of earlier panels.
};

void emit_panel_product(const ir::Function& function, Dtype dtype, int lanes) {
  const auto size = static_cast<int64_t>(elementSize(dtype));
  const Value num_rows = function.field(offsetof(PanelProduct, c.rows));
  const Value depth = function.field(offsetof(PanelProduct, a.columns));
  const Value a_step = function.field(offsetof(PanelProduct, a.column_stride)) * size;
  const Value panel = function.field(offsetof(PanelProduct, panel));

  loop(0, num_rows, kTileRows, {}, [&](const Value& top, const Values&) {
    const Value width = cast(function.field(offsetof(PanelProduct, c.columns)), kInt32);
    const Value adds = cast(function.field(offsetof(PanelProduct, adds)), kBool);
    // A tile that hangs over the end repeats the last row.
    const auto row_of = [&](size_t matrix, int r) {
      const Value row = select(top + r < num_rows, top + r, num_rows - 1);
      return function.field(matrix + offsetof(Matrix, data)) +
             row * function.field(matrix + offsetof(Matrix, row_stride)) * size;
    };
    const auto c_address = [&](int i) {
      return row_of(offsetof(PanelProduct, c), i / kTileVectors) + i % kTileVectors * lanes * size;
    };
    const auto c_mask = [&](int i) { return function.iota(kInt32, lanes) + i % kTileVectors * lanes < width; };

    Values a_rows, tile;
    for (int r = 0; r < kTileRows; ++r) a_rows.push_back(row_of(offsetof(PanelProduct, a), r));
    for (int i = 0; i < kTileRows * kTileVectors; ++i)
      tile.push_back(load(dtype, c_address(i), lanes, c_mask(i) & adds));

    tile = loop(0, depth, 1, tile, [&](const Value& k, Values sums) {
      Values b;
      for (int v = 0; v < kTileVectors; ++v)
        b.push_back(load(dtype, panel + (k * kTileVectors + v) * (lanes * size), lanes));
      for (int r = 0; r < kTileRows; ++r) {
        const Value a = load(dtype, a_rows[r] + k * a_step);
        for (int v = 0; v < kTileVectors; ++v) sums[r * kTileVectors + v] = fma(a, b[v], sums[r * kTileVectors + v]);
      }
      return sums;
    });
    for (int i = 0; i < kTileRows * kTileVectors; ++i) store(c_address(i), tile[i], c_mask(i));
    return Values();
  });
}

template <class T>
void pack(const Matrix& b, int64_t width, T* panel) {
  if (b.columns < width) std::fill_n(panel, b.rows * width, T());
  for (int64_t row = 0; row < b.rows; ++row) {
    const T* source = reinterpret_cast<const T*>(b.data) + row * b.row_stride;
    if (b.column_stride == 1) {
      std::copy_n(source, b.columns, panel + row * width);
    } else {
      for (int64_t column = 0; column < b.columns; ++column)
        panel[row * width + column] = source[column * b.column_stride];
    }
  }
}

}  // namespace

TiledGemm::TiledGemm(Dtype dtype, Target target)
    : dtype_(dtype), lanes_(elementSize(dtype) == 8 ? target.lanes / 2 : target.lanes) {
  const std::string name = fmt::format("the {} matmul", dtype);
  const Recipe recipe{name, name, [&](const ir::Function& function) { emit_panel_product(function, dtype, lanes_); }};
  code_ = std::move(generate(recipe, target)[0]);
}

const TiledGemm& TiledGemm::get(Dtype dtype, Target target) {
  constexpr size_t kNumDtypes = static_cast<size_t>(kFloat64) + 1;
  static std::array<std::array<std::atomic<const TiledGemm*>, kNumDtypes>, 3> made;
  std::atomic<const TiledGemm*>& slot = made.at(target.lanes / 8).at(static_cast<size_t>(dtype));
  if (const TiledGemm* found = slot.load()) return *found;
  std::unique_ptr<const TiledGemm> fresh(new TiledGemm(dtype, target));
  const TiledGemm* rival = nullptr;
  return slot.compare_exchange_strong(rival, fresh.get()) ? *fresh.release() : *rival;
}

void TiledGemm::operator()(const Matrix& a, const Matrix& b, const Matrix& c) const {
  const int64_t width = int64_t{kTileVectors} * lanes_;
  alignas(64) std::array<std::byte, kPanelDepth * kMostPanelRowBytes> panel;
  for (int64_t top = 0; top < c.rows; top += kBlockRows) {
    const int64_t rows = std::min(kBlockRows, c.rows - top);
    for (int64_t k = 0; k < a.columns; k += kPanelDepth) {
      const int64_t depth = std::min(kPanelDepth, a.columns - k);
      for (int64_t left = 0; left < c.columns; left += width) {
        const int64_t columns = std::min(width, c.columns - left);
        dispatch(dtype_, [&]<class T>(T) {
          pack(b.block(k, depth, left, columns, dtype_), width, reinterpret_cast<T*>(panel.data()));
        });
        PanelProduct product{a.block(top, rows, k, depth, dtype_), panel.data(),
                             c.block(top, rows, left, columns, dtype_), k > 0};
        (*code_)(&product);
      }
    }
  }
}

}  // namespace astern::kernels::cpu
