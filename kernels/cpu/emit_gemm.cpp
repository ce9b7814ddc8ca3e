#include "kernels/cpu/emit_gemm.h"

#include <algorithm>

namespace astern::kernels::cpu {
namespace {

using ir::Value;
using ir::Values;

constexpr int64_t kCacheLine = 64;

Value smaller(const Value& a, const Value& b) { return select(a < b, a, b); }

// A tile of c stays in registers while a row of b and a column of a go past it, so each element is summed in order.
class ProductEmitter {
 public:
  ProductEmitter(const ir::Function& function, Dtype dtype, PanelShape shape)
      : function_(function), dtype_(dtype), shape_(shape), size_(static_cast<int64_t>(elementSize(dtype))) {
    if (!shape.is_ragged) return;
    const Value width = cast(function.field(offsetof(PanelProduct, c.columns)), kInt32);
    last_mask_ = function.iota(kInt32, shape.lanes) < width - (shape.vectors - 1) * shape.lanes;
  }

  void emit(int registers) const {
    // Each row of a takes a general register. The last rows go in tiles of fewer rows, which waste less work.
    constexpr int kMostRows = 8;
    const int tall = std::min(kMostRows, registers * 3 / 4 / shape_.vectors), low = tall == kMostRows ? 4 : 2;
    const Value whole = num_rows() - num_rows() % tall;
    loop(0, whole, tall, {}, [&](const Value& top, const Values&) { return emit_tile(top, tall, false); });
    loop(whole, num_rows(), low, {}, [&](const Value& top, const Values&) { return emit_tile(top, low, true); });
  }

 private:
  Value num_rows() const { return function_.field(offsetof(PanelProduct, c.rows)); }
  Value bytes(size_t stride) const { return function_.field(stride) * size_; }
  Value mask(int vector) const { return vector == shape_.vectors - 1 ? last_mask_ : Value(); }
  int64_t offset(int vector) const { return size_ * vector * shape_.lanes; }

  // The addresses of some rows of a matrix. A tile that hangs over the end repeats the last.
  Values rows_of(size_t data, size_t stride, const Value& top, int count, bool may_hang) const {
    const Value first = function_.field(data), step = bytes(stride);
    Values rows;
    for (int r = 0; r < count; ++r)
      rows.push_back(first + (may_hang ? smaller(top + r, num_rows() - 1) : top + r) * step);
    return rows;
  }

  Values multiply(const Values& a_rows) const {
    const int vectors = shape_.vectors;
    const Value a_step = bytes(offsetof(PanelProduct, a.column_stride)),
                b_step = bytes(offsetof(PanelProduct, b_stride));
    Values state(a_rows.size() * vectors, broadcast(function_.constant(dtype_, 0), shape_.lanes));
    state.insert(state.end(), {function_.constant(kInt64, 0), function_.field(offsetof(PanelProduct, b))});
    const Value depth = function_.field(offsetof(PanelProduct, a.columns));
    state = loop(0, depth, 1, state, [&](const Value& /*k*/, Values next) {
      Value &along_a = next.end()[-2], &b_row = next.back();
      Values b;
      for (int v = 0; v < vectors; ++v) b.push_back(load(dtype_, b_row + offset(v), shape_.lanes, mask(v)));
      for (size_t r = 0; r < a_rows.size(); ++r) {
        const Value a = load(dtype_, a_rows[r] + along_a);
        for (int v = 0; v < vectors; ++v) next[r * vectors + v] = fma(a, b[v], next[r * vectors + v]);
      }
      // If the columns of a are dense, this fetches what a later tile will read.
      prefetch(a_rows.back() + along_a + kCacheLine);
      along_a = along_a + a_step;
      b_row = b_row + b_step;
      return next;
    });
    state.resize(state.size() - 2);
    return state;
  }

  // Every operand is read before any of c is written, since `earlier` or the addend may be c itself.
  Values emit_tile(const Value& top, int height, bool may_hang) const {
    const int vectors = shape_.vectors;
    const auto rows = [&](size_t data, size_t stride) { return rows_of(data, stride, top, height, may_hang); };
    constexpr int kDepthThatHidesAMiss = 32;
    when(function_.field(offsetof(PanelProduct, a.columns)) >= kDepthThatHidesAMiss, {}, [&] {
      for (const Value& row : rows(offsetof(PanelProduct, c.data), offsetof(PanelProduct, c.row_stride))) {
        for (int64_t at = 0; at < offset(vectors); at += kCacheLine) prefetch(row + at);
      }
      return Values();
    });
    Values tile = multiply(rows(offsetof(PanelProduct, a.data), offsetof(PanelProduct, a.row_stride)));
    const auto add_if_given = [&](size_t data, size_t stride, bool scales) {
      tile = when(~equal(function_.field(data), 0), tile, [&] {
        const Values terms = rows(data, stride);
        const Value scale = scales ? load(dtype_, function_.field(offsetof(PanelProduct, scale))) : Value();
        Values sums;
        for (int i = 0; i < height * vectors; ++i) {
          const Value term = load(dtype_, terms[i / vectors] + offset(i % vectors), shape_.lanes, mask(i % vectors));
          sums.push_back(term + (scales ? tile[i] * scale : tile[i]));
        }
        return sums;
      });
    };
    add_if_given(offsetof(PanelProduct, earlier), offsetof(PanelProduct, earlier_stride), false);
    add_if_given(offsetof(PanelProduct, addend), offsetof(PanelProduct, addend_stride), true);
    const Values c_rows = rows(offsetof(PanelProduct, c.data), offsetof(PanelProduct, c.row_stride));
    for (int i = 0; i < height * vectors; ++i)
      store(c_rows[i / vectors] + offset(i % vectors), tile[i], mask(i % vectors));
    return {};
  }

  const ir::Function& function_;
  Dtype dtype_;
  PanelShape shape_;
  int64_t size_;
  Value last_mask_;
};

// Each round exchanges one bit of the row's number with that bit of the column's.
void transpose(Values& square) {
  const int size = static_cast<int>(square.size());
  for (int bit = 1; bit < size; bit *= 2) {
    std::vector<int> low, high;
    for (int lane = 0; lane < size; ++lane) {
      low.push_back((lane & bit) == 0 ? lane : size + lane - bit);
      high.push_back(low.back() + bit);
    }
    for (int row = 0; row < size; ++row) {
      if ((row & bit) != 0) continue;
      const Value first = square[row], second = square[row + bit];
      square[row] = pick_lanes(first, second, low);
      square[row + bit] = pick_lanes(first, second, high);
    }
  }
}

}  // namespace

void emit_panel_product(const ir::Function& function, Dtype dtype, PanelShape shape, int registers) {
  ProductEmitter(function, dtype, shape).emit(registers);
}

void emit_dot_products(const ir::Function& function, Dtype dtype, int lanes) {
  constexpr int kTogether = 4;
  const auto size = static_cast<int64_t>(elementSize(dtype));
  const Value depth = function.field(offsetof(PanelProduct, a.columns)),
              width = function.field(offsetof(PanelProduct, c.columns));
  const Value a = function.field(offsetof(PanelProduct, a.data)),
              addend = function.field(offsetof(PanelProduct, addend));
  loop(0, width, kTogether, {}, [&](const Value& left, const Values&) {
    Values numbers, columns;
    for (int i = 0; i < kTogether; ++i) {
      numbers.push_back(smaller(left + i, width - 1) * size);
      columns.push_back(function.field(offsetof(PanelProduct, b)) +
                        numbers[i] * function.field(offsetof(PanelProduct, b_stride)));
    }
    const auto add_terms = [&](const Value& k, Values sums, const Value& mask) {
      const Value terms = load(dtype, a + k * size, lanes, mask);
      for (int i = 0; i < kTogether; ++i)
        sums[i] = fma(terms, load(dtype, columns[i] + k * size, lanes, mask), sums[i]);
      return sums;
    };
    const Value whole = depth & ~(lanes - 1);
    Values sums(kTogether, broadcast(function.constant(dtype, 0), lanes));
    sums = loop(0, whole, lanes, sums, [&](const Value& k, const Values& so_far) { return add_terms(k, so_far, {}); });
    sums = add_terms(whole, sums, function.iota(kInt32, lanes) < cast(depth - whole, kInt32));
    for (Value& sum : sums) {
      while (sum.is_vector()) sum = half_of(sum, 0) + half_of(sum, 1);
    }
    sums = when(~equal(addend, 0), sums, [&] {
      const Value scale = load(dtype, function.field(offsetof(PanelProduct, scale)));
      Values totals;
      for (int i = 0; i < kTogether; ++i) totals.push_back(load(dtype, addend + numbers[i]) + sums[i] * scale);
      return totals;
    });
    for (int i = 0; i < kTogether; ++i) store(function.field(offsetof(PanelProduct, c.data)) + numbers[i], sums[i]);
    return Values();
  });
}

void emit_panel_transposition(const ir::Function& function, Dtype dtype, int lanes) {
  const auto size = static_cast<int64_t>(elementSize(dtype));
  const Value depth = function.field(offsetof(PanelTransposition, b.rows));
  const Value width = function.field(offsetof(PanelTransposition, b.columns));
  const Value from_step = function.field(offsetof(PanelTransposition, b.column_stride)) * size;
  const Value to_step = function.field(offsetof(PanelTransposition, panel_stride)) * size;
  loop(0, width, lanes, {}, [&](const Value& left, const Values&) {
    const Value first = function.field(offsetof(PanelTransposition, b.data));
    Values columns;
    for (int i = 0; i < lanes; ++i) columns.push_back(first + smaller(left + i, width - 1) * from_step);
    return loop(0, depth, lanes, {}, [&](const Value& top, const Values&) {
      const Value mask = function.iota(kInt32, lanes) < cast(depth - top, kInt32);
      Values square;
      for (const Value& column : columns) square.push_back(load(dtype, column + top * size, lanes, mask));
      transpose(square);
      const Value corner = function.field(offsetof(PanelTransposition, panel)) + top * to_step + left * size;
      for (int i = 0; i < lanes; ++i) store(corner + to_step * i, square[i]);
      return Values();
    });
  });
}

}  // namespace astern::kernels::cpu
