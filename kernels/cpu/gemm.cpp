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
constexpr int64_t kLeastBlockBytes = 64 << 10, kMostBlockBytes = 256 << 10, kBlockRows = 480;
constexpr int64_t kMostPanels = 16;
constexpr int64_t kRowsThatRepayACopy = 48;
constexpr int64_t kNearbyRowBytes = 640;  // Rows of b that are no further apart than this are used in place.
constexpr int64_t kMostTileRows = 24;

/// A thread's room for copies of its operands.
struct Room {
  alignas(kCacheLine) std::array<char, kMostBlockBytes> b;
  alignas(kCacheLine) std::array<char, Gemm::kMostDepth * kMostTileRows *
                                           sizeof(double)> a;  // Or as many float32 rows as repay a copy.
};

Prefetcher prefetcher_for(const Matrix& matrix, int64_t element_size) {
  const Matrix by_rows = matrix.column_stride == 1 ? matrix : matrix.transposed();
  Prefetcher prefetcher;
  if (by_rows.column_stride == 1)
    prefetcher.add(by_rows.data, by_rows.columns * element_size, by_rows.rows, by_rows.row_stride * element_size);
  return prefetcher;
}

}  // namespace

Gemm::Gemm(Dtype dtype, Dtype result, Target target, const PanelCode& code, const PanelCode& wide_code,
           const Stager& stager)
    : dtype_(dtype),
      result_(result),
      size_(elementSize(dtype)),
      word_size_(elementSize(wide(dtype))),
      lanes_(target.lanes_of(dtype)),
      cache_bytes_(target.cache_bytes()),
      block_bytes_(std::clamp(cache_bytes_ / 2, kLeastBlockBytes, kMostBlockBytes)),
      code_(code),
      wide_code_(wide_code),
      stager_(stager) {
  visit_wide_dtype(wide(dtype), [&]<class T>(T) { new (&one_) T(1); });
}

const Gemm* Gemm::find(Dtype dtype, Dtype result, Target target, IfMissing if_missing) {
  static LastingMixedCode<Gemm> gemms;
  return gemms.find(dtype, result, target, [&] {
    const PanelCode* code = PanelCode::find(dtype, result, Addressing::kStrides, target, if_missing);
    const PanelCode* wide_code = PanelCode::find(dtype, wide(dtype), Addressing::kStrides, target, if_missing);
    const std::optional<Stager> stager = Stager::find(dtype, target, if_missing);
    return std::unique_ptr<const Gemm>(
        code && wide_code && stager ? new Gemm(dtype, result, target, *code, *wide_code, *stager) : nullptr);
  });
}

void Gemm::operator()(const Matrix& a, const Matrix& b, const Matrix& c, const Addend& addend) const {
  const int64_t depth = a.columns, words = stager_.words_for(depth);
  const bool is_near =
      b.column_stride == 1 && b.row_stride * size_ <= kNearbyRowBytes && c.rows * c.row_stride * size_ <= block_bytes_;
  const bool needs_no_blocks = !is_narrow(dtype_) && (c.columns <= panel_width() || is_near);
  if (words <= kMostDepth && (c.rows < kRowsThatRepayACopy || needs_no_blocks))
    return multiply_few_rows({a, b, c, {}, addend, /*is_last=*/true});

  const int64_t most_words = divide_up(words, divide_up(words, kMostDepth) * lanes_) * lanes_;
  const int64_t most_depth = most_words * stager_.terms_in_word();
  const int64_t width = std::min(kMostPanels, block_bytes_ / (most_words * panel_width() * word_size_)) * panel_width();
  const int64_t height = divide_up(c.rows, divide_up(c.rows, kBlockRows) * kMostTileRows) * kMostTileRows;
  const auto block_of_b = [&](int64_t k, int64_t left) {
    if (left >= c.columns) return Matrix{};
    return b.block(k, std::min(most_depth, depth - k), left, std::min(width, c.columns - left), dtype_);
  };
  // The addend is added last, since small partial sums would be rounded away beside it. If the addend is c itself, or c
  // is narrow, the partial sums are kept in scratch memory until then.
  const bool gathers_apart = words > kMostDepth && (addend.matrix.data == c.data || is_narrow(result_));
  const memory::Block scratch(gathers_apart ? std::min(height, c.rows) * std::min(width, c.columns) * word_size_ : 0);
  for (int64_t top = 0; top < c.rows; top += height) {
    for (int64_t left = 0; left < c.columns; left += width) {
      const int64_t rows = std::min(height, c.rows - top), columns = std::min(width, c.columns - left);
      const Matrix result = c.block(top, rows, left, columns, result_);
      const Matrix sums =
          gathers_apart ? Matrix{static_cast<char*>(scratch.data()), rows, columns, columns, 1} : result;
      for (int64_t k = 0; k < depth; k += most_depth) {
        const bool is_last = k + most_depth >= depth;
        Part part{a.block(top, rows, k, std::min(most_depth, depth - k), dtype_),
                  block_of_b(k, left),
                  is_last ? result : sums,
                  k > 0 ? sums : Matrix{},
                  {},
                  is_last};
        if (is_last) part.addend = {addend.matrix.block(top, rows, left, columns, result_), addend.scale};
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
  const bool is_far = part.b.rows * std::max(part.b.row_stride, part.b.columns) * size_ > 2 * cache_bytes_;
  const Matrix a = as_words(part.a, /*must_copy=*/false);
  for (int64_t left = 0; left < part.c.columns; left += panel_width()) {
    const int64_t next = left + panel_width();
    if (is_far && next < part.c.columns)
      prefetcher_for(part.b.block(0, part.b.rows, next, std::min(panel_width(), part.c.columns - next), dtype_), size_)
          .advance(1);
    multiply_panel(part, a, as_panel(part, left, nullptr), 0, left);
  }
}

// Each tile of a meets all the panels in turn, so c is written in long runs.
void Gemm::multiply_many_rows(const Part& part, const Matrix& next_b) const {
  const int64_t depth = part.a.columns, rows = part.c.rows, count = divide_up(part.c.columns, panel_width());
  Room& room = per_thread<Room>();
  std::array<Matrix, kMostPanels> panels;
  for (int64_t i = 0; i < count; ++i) {
    panels[i] = as_panel(part, i * panel_width(), &room.b[i * stager_.words_for(depth) * panel_width() * word_size_]);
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
    const Matrix a = as_words(rows_of_a(top), copies_a);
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
  const auto within = [&](const Matrix& matrix, Dtype dtype) {
    return matrix.block(top, a.rows, left, panel.columns, dtype);
  };
  PanelProduct product{.a = a,
                       .b = panel.data,
                       .b_stride = panel.row_stride,
                       .c = within(part.c, part.is_last ? result_ : wide(dtype_)),
                       .earlier = within(part.earlier, wide(dtype_)).data,
                       .earlier_stride = part.earlier.row_stride,
                       .addend = within(part.addend.matrix, result_).data,
                       .addend_stride = part.addend.matrix.row_stride,
                       .scale = scale_of(part.addend)};
  (part.is_last ? code_ : wide_code_)(product);
}

// Returns the panel of b from column `left` on, as words with dense rows. Rows that are that already are used in place,
// unless they are far apart and will be multiplied by many rows of a. A copy goes to `room`, or to the start of the
// thread's.
Matrix Gemm::as_panel(const Part& part, int64_t left, char* room) const {
  const Matrix b = part.b.block(0, part.b.rows, left, std::min(panel_width(), part.b.columns - left), dtype_);
  const bool is_ready = !is_narrow(dtype_) && (b.columns == 1 || b.column_stride == 1);
  if (is_ready && (part.c.rows < kRowsThatRepayACopy || b.row_stride * size_ <= kNearbyRowBytes)) return b;
  const Matrix panel{room != nullptr ? room : per_thread<Room>().b.data(), stager_.words_for(b.rows), b.columns,
                     divide_up(b.columns, lanes_) * lanes_, 1};
  stager_.copy(b, panel);
  return panel;
}

// Returns some rows of a as words. A copy goes to the thread's room, and keeps the order in memory where it can.
Matrix Gemm::as_words(const Matrix& a, bool must_copy) const {
  const Matrix block = a.transposed();
  if (const std::optional<Matrix> words = stager_.in_place(block); words && !must_copy) return words->transposed();
  const int64_t depth = stager_.words_for(block.rows);
  char* room = per_thread<Room>().a.data();
  const Matrix words = block.row_stride == 1 && stager_.terms_in_word() == 1 ? Matrix{room, depth, a.rows, 1, depth}
                                                                             : Matrix{room, depth, a.rows, a.rows, 1};
  stager_.copy(block, words);
  return words.transposed();
}

void Gemm::dot_products(const Matrix& a, const Matrix& b, const Matrix& c, const Addend& addend) const {
  const auto run = [&](const Matrix& row, const Matrix& columns, const Matrix& result, const Addend& added) {
    PanelProduct product{row, columns.data,   columns.column_stride, result, nullptr, 0, added.matrix.data,
                         0,   scale_of(added)};
    code_.dot_products(product);
  };
  const int64_t most_depth = kMostDepth * lanes_;  // Each lane has a sum of its own.
  // The parts of a narrow sum would be rounded by more than cutting it gains.
  if (a.columns <= most_depth || is_narrow(dtype_)) return run(a, b, c, addend);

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
