#include "kernels/cpu/gemm.h"

#include <algorithm>
#include <array>
#include <atomic>

#include "core/allocator.h"
#include "core/check.h"
#include "core/visit_dtype.h"
#include "kernels/cpu/emit_gemm.h"
#include "kernels/divide_up.h"

namespace astern::kernels::cpu {
namespace {

// Sums are cut into parts of at most this many terms, which keeps them accurate and a panel near the first-level cache.
constexpr int64_t kMostDepth = 256;
constexpr int64_t kMostPanelRowBytes = 256;
constexpr int64_t kBlockRows = 480;  // This many rows of a stay in the second-level cache while the panels go past.
constexpr int64_t kRowsThatRepayACopy = 48;

template <class T>
void copy_panel(const Matrix& b, int64_t width, T* panel) {
  for (int64_t row = 0; row < b.rows; ++row) {
    const T* source = reinterpret_cast<const T*>(b.data) + row * b.row_stride;
    if (b.column_stride == 1) {
      constexpr int64_t kRowsAhead = 16, kLine = 64 / sizeof(T);
      for (int64_t at = 0; row + kRowsAhead < b.rows && at < b.columns; at += kLine) {
        __builtin_prefetch(source + kRowsAhead * b.row_stride + at);
      }
      std::copy_n(source, b.columns, panel + row * width);
    } else {
      for (int64_t column = 0; column < b.columns; ++column)
        panel[row * width + column] = source[column * b.column_stride];
    }
  }
}

}  // namespace

// Generates all the code at once, so that no later shape needs more.
Gemm::Gemm(Dtype dtype, Target target, IfMissing if_missing)
    : dtype_(dtype),
      lanes_(elementSize(dtype) == 8 ? target.lanes / 2 : target.lanes),
      vectors_(target.registers() / 8) {
  std::vector<Recipe> recipes;
  const auto add = [&](std::string_view what, std::function<void(const ir::Function&)> emit) {
    const std::string name = fmt::format("the {} matmul's {}", dtype, what);
    recipes.push_back({name, name, std::move(emit)});
  };
  const auto add_product = [&](PanelShape shape) {
    add(fmt::format("tile of {} {} vectors", shape.vectors, shape.is_ragged ? "ragged" : "whole"),
        [=](const ir::Function& function) { emit_panel_product(function, dtype, shape, target.registers()); });
  };
  add("transposition", [&](const ir::Function& function) { emit_panel_transposition(function, dtype, lanes_); });
  add("dot products", [&](const ir::Function& function) { emit_dot_products(function, dtype, lanes_); });
  for (int vectors = 1; vectors <= vectors_; ++vectors) add_product({lanes_, vectors, true});
  if (!target.has_cheap_masks()) add_product({lanes_, vectors_, false});
  products_ = generate(recipes, target, if_missing);
  transposition_ = std::move(products_[0]);
  dot_products_ = std::move(products_[1]);
  products_.erase(products_.begin(), products_.begin() + 2);
  visit_dtype(dtype, [&]<class T>(T) { new (&one_) T(1); });
}

const Gemm* Gemm::find(Dtype dtype, Target target, IfMissing if_missing) {
  constexpr size_t kNumDtypes = static_cast<size_t>(kFloat64) + 1;
  static std::array<std::array<std::atomic<const Gemm*>, kNumDtypes>, 3> made;
  std::atomic<const Gemm*>& slot = made.at(target.lanes / 8).at(static_cast<size_t>(dtype));
  if (const Gemm* found = slot.load()) return found;
  std::unique_ptr<const Gemm> fresh(new Gemm(dtype, target, if_missing));
  if (!fresh->transposition_ || !fresh->dot_products_ ||
      std::ranges::count(fresh->products_, nullptr, &std::unique_ptr<const LinkedCode>::get) > 0)
    return nullptr;
  const Gemm* rival = nullptr;
  return slot.compare_exchange_strong(rival, fresh.get()) ? fresh.release() : rival;
}

void Gemm::operator()(const Matrix& a, const Matrix& b, const Matrix& c, const Addend& addend) const {
  // The addend is added last, since small partial sums would be rounded away beside it. If the addend is c itself, the
  // partial sums are kept in scratch memory until then.
  const bool gathers_apart = a.columns > kMostDepth && addend.matrix.data == c.data;
  const int64_t width = gathers_apart ? panel_width() : c.columns;
  const memory::Block scratch(gathers_apart ? std::min(kBlockRows, c.rows) * kMostPanelRowBytes : 0);
  for (int64_t top = 0; top < c.rows; top += kBlockRows) {
    const int64_t rows = std::min(kBlockRows, c.rows - top);
    for (int64_t left = 0; left < c.columns; left += width) {
      const int64_t columns = std::min(width, c.columns - left);
      const Matrix result = c.block(top, rows, left, columns, dtype_);
      const Matrix sums = gathers_apart ? Matrix{static_cast<char*>(scratch.data()), rows, columns, width, 1} : result;
      multiply_block(a.block(top, rows, 0, a.columns, dtype_), b.block(0, b.rows, left, columns, dtype_), sums, result,
                     {addend.matrix.block(top, rows, left, columns, dtype_), addend.scale});
    }
  }
}

void Gemm::multiply_block(const Matrix& a, const Matrix& b, const Matrix& sums, const Matrix& c,
                          const Addend& addend) const {
  alignas(64) std::array<char, kMostDepth * kMostPanelRowBytes> room;
  const int64_t parts = divide_up(a.columns, kMostDepth);
  const int64_t most_depth = parts == 1 ? a.columns : divide_up(a.columns, parts * lanes_) * lanes_;
  for (int64_t k = 0; k < a.columns; k += most_depth) {
    const int64_t depth = std::min(most_depth, a.columns - k);
    const bool is_last = k + depth == a.columns;
    for (int64_t left = 0; left < c.columns; left += panel_width()) {
      const int64_t columns = std::min(panel_width(), c.columns - left);
      const auto part_of = [&](const Matrix& matrix) { return matrix.block(0, c.rows, left, columns, dtype_); };
      const Matrix panel = as_panel(b.block(k, depth, left, columns, dtype_), c.rows, room.data());
      PanelProduct product{.a = a.block(0, c.rows, k, depth, dtype_),
                           .b = panel.data,
                           .b_stride = panel.row_stride,
                           .c = part_of(is_last ? c : sums),
                           .earlier = k > 0 ? part_of(sums).data : nullptr,
                           .earlier_stride = sums.row_stride,
                           .addend = is_last ? part_of(addend.matrix).data : nullptr,
                           .addend_stride = addend.matrix.row_stride,
                           .scale = scale_of(addend)};
      (*(columns == panel_width() ? products_.back() : products_[(columns - 1) / lanes_]))(&product);
    }
  }
}

void Gemm::dot_products(const Matrix& a, const Matrix& b, const Matrix& c, const Addend& addend) const {
  const auto run = [&](const Matrix& row, const Matrix& columns, const Matrix& result, const Addend& added) {
    PanelProduct product{row, columns.data,   columns.column_stride, result, nullptr, 0, added.matrix.data,
                         0,   scale_of(added)};
    (*dot_products_)(&product);
  };
  const int64_t most_depth = kMostDepth * lanes_;  // Each lane has a sum of its own.
  if (a.columns <= most_depth) return run(a, b, c, addend);

  const memory::Block scratch(c.columns * static_cast<int64_t>(elementSize(dtype_)));
  const Matrix sums{static_cast<char*>(scratch.data()), 1, c.columns, c.columns, 1};
  for (int64_t k = 0; k < a.columns; k += most_depth) {
    const int64_t depth = std::min(most_depth, a.columns - k);
    run(a.block(0, 1, k, depth, dtype_), b.block(k, depth, 0, b.columns, dtype_), sums, {k == 0 ? Matrix{} : sums});
  }
  // Multiplying the sums by 1 applies the scale and the addend, which must come last.
  run({const_cast<char*>(one_.data()), 1, 1, 1, 1}, sums, c, addend);
}

// Returns `b` with dense rows, copying it to `room` if need be. Rows that are dense already are used in place, unless
// they are far apart and will be multiplied by many rows of a.
Matrix Gemm::as_panel(const Matrix& b, int64_t rows_of_a, char* room) const {
  const bool has_dense_rows = b.columns == 1 || b.column_stride == 1;
  if (has_dense_rows && (rows_of_a < kRowsThatRepayACopy || b.row_stride <= 2 * panel_width())) return b;
  const int64_t width = divide_up(b.columns, lanes_) * lanes_;
  if (!has_dense_rows && b.row_stride == 1) {
    PanelTransposition transposition{b, room, width};
    (*transposition_)(&transposition);
  } else {
    visit_dtype(dtype_, [&]<class T>(T) { copy_panel(b, width, reinterpret_cast<T*>(room)); });
  }
  return {room, b.rows, b.columns, width, 1};
}

}  // namespace astern::kernels::cpu
