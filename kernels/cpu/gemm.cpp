#include "kernels/cpu/gemm.h"

#include <algorithm>
#include <array>

#include "core/allocator.h"
#include "core/per_thread.h"
#include "core/visit_dtype.h"
#include "kernels/cpu/lasting_code.h"
#include "kernels/cpu/prefetcher.h"
#include "kernels/divide_up.h"

namespace astern::kernels::cpu {
namespace {

constexpr int64_t kCacheLine = 64;
// A block of b and this many rows of c stay in the second-level cache while the tiles of a go past.
constexpr int64_t kBlockBytes = 256 << 10, kBlockRows = 480;
constexpr int64_t kMostPanels = 16;
constexpr int64_t kRowsThatRepayACopy = 48;
constexpr int64_t kNearbyRowBytes = 640;  // Rows of b that are no further apart than this are used in place.
constexpr int64_t kFarBytes = 2 << 20;    // A part of b that spans more is unlikely to be in the cache.
constexpr int64_t kMostTileRows = 24;

/// A thread's room for copies of its operands.
struct Room {
  alignas(kCacheLine) std::array<char, kBlockBytes> b;
  alignas(kCacheLine) std::array<char, Gemm::kMostDepth * kMostTileRows * sizeof(double)> a;
};

Prefetcher prefetcher_for(const Matrix& matrix, int64_t element_size) {
  const Matrix by_rows = matrix.column_stride == 1 ? matrix : matrix.transposed();
  Prefetcher prefetcher;
  if (by_rows.column_stride == 1)
    prefetcher.add(by_rows.data, by_rows.columns * element_size, by_rows.rows, by_rows.row_stride * element_size);
  return prefetcher;
}

}  // namespace

Gemm::Gemm(Dtype dtype, Target target, const PanelCode& code, const Copier& copier)
    : dtype_(dtype), size_(elementSize(dtype)), lanes_(target.lanes_of(dtype)), code_(code), copier_(copier) {
  visit_dtype(dtype, [&]<class T>(T) { new (&one_) T(1); });
}

const Gemm* Gemm::find(Dtype dtype, Target target, IfMissing if_missing) {
  static LastingCode<Gemm> gemms;
  return gemms.find(dtype, target, [&] {
    const PanelCode* code = PanelCode::find(dtype, Addressing::kStrides, target, if_missing);
    const Copier* copier = Copier::find(dtype, target, if_missing);
    return std::unique_ptr<const Gemm>(code && copier ? new Gemm(dtype, target, *code, *copier) : nullptr);
  });
}

void Gemm::operator()(const Matrix& a, const Matrix& b, const Matrix& c, const Addend& addend) const {
  const int64_t depth = a.columns;
  const bool is_near =
      b.column_stride == 1 && b.row_stride * size_ <= kNearbyRowBytes && c.rows * c.row_stride * size_ <= kBlockBytes;
  if (depth <= kMostDepth && (c.rows < kRowsThatRepayACopy || c.columns <= panel_width() || is_near))
    return multiply_few_rows({a, b, c, {}, addend});

  const int64_t most_depth = divide_up(depth, divide_up(depth, kMostDepth) * lanes_) * lanes_;
  const int64_t width = std::min(kMostPanels, kBlockBytes / (most_depth * panel_width() * size_)) * panel_width();
  const int64_t height = divide_up(c.rows, divide_up(c.rows, kBlockRows) * kMostTileRows) * kMostTileRows;
  const auto block_of_b = [&](int64_t k, int64_t left) {
    if (left >= c.columns) return Matrix{};
    return b.block(k, std::min(most_depth, depth - k), left, std::min(width, c.columns - left), dtype_);
  };
  // The addend is added last, since small partial sums would be rounded away beside it. If the addend is c itself, the
  // partial sums are kept in scratch memory until then.
  const bool gathers_apart = depth > kMostDepth && addend.matrix.data == c.data;
  const memory::Block scratch(gathers_apart ? std::min(height, c.rows) * std::min(width, c.columns) * size_ : 0);
  for (int64_t top = 0; top < c.rows; top += height) {
    for (int64_t left = 0; left < c.columns; left += width) {
      const int64_t rows = std::min(height, c.rows - top), columns = std::min(width, c.columns - left);
      const Matrix result = c.block(top, rows, left, columns, dtype_);
      const Matrix sums =
          gathers_apart ? Matrix{static_cast<char*>(scratch.data()), rows, columns, columns, 1} : result;
      for (int64_t k = 0; k < depth; k += most_depth) {
        const bool is_last = k + most_depth >= depth;
        Part part{a.block(top, rows, k, std::min(most_depth, depth - k), dtype_),
                  block_of_b(k, left),
                  is_last ? result : sums,
                  k > 0 ? sums : Matrix{},
                  {}};
        if (is_last) part.addend = {addend.matrix.block(top, rows, left, columns, dtype_), addend.scale};
        if (rows < kRowsThatRepayACopy) {
          multiply_few_rows(part);
        } else {
          multiply_many_rows(part, is_last ? block_of_b(0, left + width) : block_of_b(k + most_depth, left));
        }
      }
    }
  }
}

// Each panel is used up before the next is touched.
void Gemm::multiply_few_rows(const Part& part) const {
  const bool is_far = part.b.rows * std::max(part.b.row_stride, part.b.columns) * size_ > kFarBytes;
  for (int64_t left = 0; left < part.c.columns; left += panel_width()) {
    const int64_t next = left + panel_width();
    if (is_far && next < part.c.columns)
      prefetcher_for(part.b.block(0, part.b.rows, next, std::min(panel_width(), part.c.columns - next), dtype_), size_)
          .advance(1);
    multiply_panel(part, part.a, as_panel(part, left, nullptr), 0, left);
  }
}

// Each tile of a meets all the panels in turn, so c is written in long runs.
void Gemm::multiply_many_rows(const Part& part, const Matrix& next_b) const {
  const int64_t depth = part.a.columns, rows = part.c.rows, count = divide_up(part.c.columns, panel_width());
  Room& room = per_thread<Room>();
  std::array<Matrix, kMostPanels> panels;
  for (int64_t i = 0; i < count; ++i) {
    panels[i] = as_panel(part, i * panel_width(), &room.b[i * depth * panel_width() * size_]);
  }

  // Columns that are a multiple of this apart would all compete for a few places in the cache.
  constexpr int64_t kAliasingBytes = 1024, kDepthThatRepaysACall = 64;
  const bool has_dense_columns = part.a.row_stride == 1 && part.a.column_stride > 1;
  const bool copies_a = has_dense_columns && count > 1 && part.a.column_stride * size_ % kAliasingBytes == 0;
  const bool goes_by_tile = !has_dense_columns && depth >= kDepthThatRepaysACall;
  const int64_t height = goes_by_tile ? code_.tile_height(panels[0].columns) : kMostTileRows;
  const auto rows_of_a = [&](int64_t top) {
    return top < rows ? part.a.block(top, std::min(height, rows - top), 0, depth, dtype_) : Matrix{};
  };
  const double share_of_a = 1 / static_cast<double>(count),
               share_of_b = share_of_a / static_cast<double>(divide_up(rows, height));
  Prefetcher b_ahead = prefetcher_for(next_b, size_);
  for (int64_t top = 0; top < rows; top += height) {
    Matrix a = rows_of_a(top);
    if (copies_a) {
      const Matrix dense{room.a.data(), a.rows, depth, 1, height};
      copy(std::exchange(a, dense), dense);
    }
    Prefetcher a_ahead = prefetcher_for(rows_of_a(top + height), size_);
    for (int64_t i = 0; i < count; ++i) {
      a_ahead.advance(share_of_a);
      b_ahead.advance(share_of_b);
      multiply_panel(part, a, panels[i], top, i * panel_width());
    }
  }
}

// `a` is the rows of the part's from `top` on, and `panel` the columns of its b from `left` on.
void Gemm::multiply_panel(const Part& part, const Matrix& a, const Matrix& panel, int64_t top, int64_t left) const {
  const auto within = [&](const Matrix& matrix) { return matrix.block(top, a.rows, left, panel.columns, dtype_); };
  PanelProduct product{.a = a,
                       .b = panel.data,
                       .b_stride = panel.row_stride,
                       .c = within(part.c),
                       .earlier = within(part.earlier).data,
                       .earlier_stride = part.earlier.row_stride,
                       .addend = within(part.addend.matrix).data,
                       .addend_stride = part.addend.matrix.row_stride,
                       .scale = scale_of(part.addend)};
  code_(product);
}

// Returns the panel of b from column `left` on, with dense rows. Rows that are dense already are used in place, unless
// they are far apart and will be multiplied by many rows of a. A copy goes to `room`, or to the start of the thread's.
Matrix Gemm::as_panel(const Part& part, int64_t left, char* room) const {
  const Matrix b = part.b.block(0, part.b.rows, left, std::min(panel_width(), part.b.columns - left), dtype_);
  const bool has_dense_rows = b.columns == 1 || b.column_stride == 1;
  if (has_dense_rows && (part.c.rows < kRowsThatRepayACopy || b.row_stride * size_ <= kNearbyRowBytes)) return b;
  const Matrix panel{room != nullptr ? room : per_thread<Room>().b.data(), b.rows, b.columns,
                     divide_up(b.columns, lanes_) * lanes_, 1};
  copy(b, panel);
  return panel;
}

void Gemm::copy(const Matrix& from, const Matrix& to) const {
  copier_({{from.rows, from.row_stride, to.row_stride}, {from.columns, from.column_stride, to.column_stride}},
          from.data, to.data);
}

void Gemm::dot_products(const Matrix& a, const Matrix& b, const Matrix& c, const Addend& addend) const {
  const auto run = [&](const Matrix& row, const Matrix& columns, const Matrix& result, const Addend& added) {
    PanelProduct product{row, columns.data,   columns.column_stride, result, nullptr, 0, added.matrix.data,
                         0,   scale_of(added)};
    code_.dot_products(product);
  };
  const int64_t most_depth = kMostDepth * lanes_;  // Each lane has a sum of its own.
  if (a.columns <= most_depth) return run(a, b, c, addend);

  const memory::Block scratch(c.columns * size_);
  const Matrix sums{static_cast<char*>(scratch.data()), 1, c.columns, c.columns, 1};
  for (int64_t k = 0; k < a.columns; k += most_depth) {
    const int64_t depth = std::min(most_depth, a.columns - k);
    run(a.block(0, 1, k, depth, dtype_), b.block(k, depth, 0, b.columns, dtype_), sums, {k == 0 ? Matrix{} : sums});
  }
  // Multiplying the sums by 1 applies the scale and the addend, which must come last.
  run({const_cast<char*>(one_.data()), 1, 1, 1, 1}, sums, c, addend);
}

}  // namespace astern::kernels::cpu
