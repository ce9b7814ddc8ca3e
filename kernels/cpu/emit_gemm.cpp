#include "kernels/cpu/emit_gemm.h"

#include <algorithm>

#include "core/check.h"
#include "kernels/cpu/lasting_code.h"
#include "kernels/divide_up.h"

namespace astern::kernels::cpu {
namespace {

using ir::Value;
using ir::Values;

constexpr int64_t kCacheLine = 64;

constexpr int kMostRows = 8;  // Each row of a takes a general register.

/// The width of the panels for which a function is generated.
struct PanelShape {
  int lanes, vectors;
  bool is_ragged;  // Whether the last vector may be partly empty.
};

int rows_in_tile(int vectors, Target target) { return std::min(kMostRows, target.registers() * 3 / 4 / vectors); }

// A tile of c stays in registers while a row of b and a column of a go past it, so each element is summed in order.
class ProductEmitter {
 public:
  ProductEmitter(const ir::Function& function, Dtype result, bool has_pairs, Addressing addressing, PanelShape shape)
      : function_(function),
        dtype_(wide(result)),
        result_(result),
        has_pairs_(has_pairs),
        addressing_(addressing),
        shape_(shape),
        size_(elementSize(dtype_)) {
    if (!shape.is_ragged) return;
    const Value width = function.field(offsetof(PanelProduct, c.columns));
    last_mask_ = function.first_lanes(width - (shape.vectors - 1) * shape.lanes, shape.lanes);
  }

  // The last rows go in tiles of fewer rows, which waste less work.
  void emit(int tall) const {
    const int low = tall == kMostRows ? 4 : 2;
    const Value whole = num_rows() - num_rows() % tall;
    loop(0, whole, tall, {}, [&](const Value& top, const Values&) { return emit_tile(top, tall, false); });
    loop(whole, num_rows(), low, {}, [&](const Value& top, const Values&) { return emit_tile(top, low, true); });
  }

 private:
  Value num_rows() const { return function_.field(offsetof(PanelProduct, c.rows)); }
  Value bytes(size_t stride) const { return function_.field(stride) * size_; }
  static int64_t size_of(Dtype dtype) { return static_cast<int64_t>(elementSize(dtype)); }
  Value mask(int vector) const { return vector == shape_.vectors - 1 ? last_mask_ : Value(); }
  int64_t offset(int vector) const { return offset(vector, dtype_); }
  int64_t offset(int vector, Dtype dtype) const { return size_of(dtype) * vector * shape_.lanes; }

  bool has_tables() const { return addressing_ != Addressing::kStrides; }

  // One side of an entry of a table, in bytes.
  Value look_up(size_t table, const Value& index, size_t side) const {
    return load(kInt64, function_.field(table) + index * int64_t{sizeof(OffsetPair)} + static_cast<int64_t>(side)) *
           size_;
  }

  // The addresses of some rows of a matrix. A tile that hangs over the end repeats the last.
  Values rows_of(size_t data, size_t stride, Dtype dtype, const Value& top, int count, bool may_hang) const {
    const size_t side = data == offsetof(PanelProduct, a.data) ? 0 : offsetof(OffsetPair, second);
    const Value first = function_.field(data), step = function_.field(stride) * size_of(dtype);
    Values rows;
    for (int r = 0; r < count; ++r) {
      const Value row = may_hang ? smaller(top + r, num_rows() - 1) : top + r;
      rows.push_back(first + (has_tables() ? look_up(offsetof(PanelProduct, rows), row, side) : row * step));
    }
    return rows;
  }

  void add_term(const Values& a_rows, const Value& along_a, const Value& b_row, Values& sums) const {
    const int vectors = shape_.vectors;
    Values b;
    for (int v = 0; v < vectors; ++v) b.push_back(load(dtype_, b_row + offset(v), shape_.lanes, mask(v)));
    for (size_t r = 0; r < a_rows.size(); ++r) {
      const Value at = a_rows[r] + along_a;
      Value a = addressing_ == Addressing::kTablesByColumn ? Value() : load(dtype_, at);
      for (int v = 0; v < vectors; ++v) {
        if (addressing_ == Addressing::kTablesByColumn) a = load(dtype_, at + offset(v), shape_.lanes, mask(v));
        sums[r * vectors + v] = (has_pairs_ ? ir::add_pair_products : ir::fma)(a, b[v], sums[r * vectors + v]);
      }
    }
  }

  Values multiply(const Values& a_rows) const {
    Values state(a_rows.size() * shape_.vectors, broadcast(function_.constant(dtype_, 0), shape_.lanes));
    const Value depth = function_.field(offsetof(PanelProduct, a.columns)),
                b = function_.field(offsetof(PanelProduct, b));
    if (has_tables()) {
      const Value terms = function_.field(offsetof(PanelProduct, terms));
      constexpr int kEntry = sizeof(OffsetPair);
      return loop(terms, terms + depth * kEntry, kEntry, state, [&](const Value& entry, Values sums) {
        const Value in_b = load(kInt64, entry + int64_t{offsetof(OffsetPair, second)});
        add_term(a_rows, load(kInt64, entry) * size_, b + in_b * size_, sums);
        return sums;
      });
    }
    const Value a_step = bytes(offsetof(PanelProduct, a.column_stride)),
                b_step = bytes(offsetof(PanelProduct, b_stride));
    state.insert(state.end(), {function_.constant(kInt64, 0), b});
    state = loop(0, depth, 1, state, [&](const Value& /*k*/, Values next) {
      Value &along_a = next.end()[-2], &b_row = next.back();
      add_term(a_rows, along_a, b_row, next);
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
    const auto rows = [&](size_t data, size_t stride, Dtype dtype) {
      return rows_of(data, stride, dtype, top, height, may_hang);
    };
    constexpr int kDepthThatHidesAMiss = 32;
    when(function_.field(offsetof(PanelProduct, a.columns)) >= kDepthThatHidesAMiss, {}, [&] {
      for (const Value& row : rows(offsetof(PanelProduct, c.data), offsetof(PanelProduct, c.row_stride), result_)) {
        for (int64_t at = 0; at < offset(vectors, result_); at += kCacheLine) prefetch(row + at);
      }
      return Values();
    });
    Values tile = multiply(rows(offsetof(PanelProduct, a.data), offsetof(PanelProduct, a.row_stride), dtype_));
    const auto add_if_given = [&](size_t data, size_t stride, Dtype dtype, bool scales) {
      tile = when(~equal(function_.field(data), 0), tile, [&] {
        const Values terms = rows(data, stride, dtype);
        const Value scale = scales ? load(dtype_, function_.field(offsetof(PanelProduct, scale))) : Value();
        Values sums;
        for (int i = 0; i < height * vectors; ++i) {
          const Value term = cast(
              load(dtype, terms[i / vectors] + offset(i % vectors, dtype), shape_.lanes, mask(i % vectors)), dtype_);
          sums.push_back(term + (scales ? tile[i] * scale : tile[i]));
        }
        return sums;
      });
    };
    add_if_given(offsetof(PanelProduct, earlier), offsetof(PanelProduct, earlier_stride), dtype_, false);
    if (!has_tables())
      add_if_given(offsetof(PanelProduct, addend), offsetof(PanelProduct, addend_stride), result_, true);
    const Values c_rows = rows(offsetof(PanelProduct, c.data), offsetof(PanelProduct, c.row_stride), result_);
    for (int i = 0; i < height * vectors; ++i)
      store(c_rows[i / vectors] + offset(i % vectors, result_), cast(tile[i], result_), mask(i % vectors));
    return {};
  }

  const ir::Function& function_;
  Dtype dtype_, result_;  // The first is that of the words and the sums.
  bool has_pairs_;
  Addressing addressing_;
  PanelShape shape_;
  int64_t size_;
  Value last_mask_;
};

void emit_dot_products(const ir::Function& function, Dtype dtype, Dtype result, int lanes) {
  constexpr int kTogether = 4;
  constexpr int64_t kLongColumn = 1 << 14, kLeadInColumn = 768;  // In bytes.
  const int64_t size = elementSize(dtype), result_size = elementSize(result);
  const Dtype sum_dtype = wide(dtype);
  const Value depth = function.field(offsetof(PanelProduct, a.columns)),
              width = function.field(offsetof(PanelProduct, c.columns));
  const Value a = function.field(offsetof(PanelProduct, a.data)),
              addend = function.field(offsetof(PanelProduct, addend));
  // The next few columns are fetched ahead, unless they are too long to stay in the cache.
  const Value to_next = function.field(offsetof(PanelProduct, b_stride)) * size * kTogether;
  const Value lead = select(depth * size <= kLongColumn, to_next, kLeadInColumn);
  loop(0, width, kTogether, {}, [&](const Value& left, const Values&) {
    Values numbers, columns;
    for (int i = 0; i < kTogether; ++i) {
      numbers.push_back(smaller(left + i, width - 1));
      columns.push_back(function.field(offsetof(PanelProduct, b)) +
                        numbers[i] * size * function.field(offsetof(PanelProduct, b_stride)));
    }
    const auto add_terms = [&](const Value& k, Values sums, const Value& mask) {
      const auto read = [&](const Value& start) { return cast(load(dtype, start + k * size, lanes, mask), sum_dtype); };
      const Value terms = read(a);
      for (int i = 0; i < kTogether; ++i) {
        prefetch(columns[i] + k * size + lead);
        sums[i] = fma(terms, read(columns[i]), sums[i]);
      }
      return sums;
    };
    const Value whole = depth & ~(lanes - 1);
    Values sums(kTogether, broadcast(function.constant(sum_dtype, 0), lanes));
    sums = loop(0, whole, lanes, sums, [&](const Value& k, const Values& so_far) { return add_terms(k, so_far, {}); });
    sums = add_terms(whole, sums, function.first_lanes(depth - whole, lanes));
    for (Value& sum : sums) {
      while (sum.is_vector()) sum = half_of(sum, 0) + half_of(sum, 1);
    }
    sums = when(~equal(addend, 0), sums, [&] {
      const Value scale = load(sum_dtype, function.field(offsetof(PanelProduct, scale)));
      Values totals;
      for (int i = 0; i < kTogether; ++i)
        totals.push_back(cast(load(result, addend + numbers[i] * result_size), sum_dtype) + sums[i] * scale);
      return totals;
    });
    for (int i = 0; i < kTogether; ++i)
      store(function.field(offsetof(PanelProduct, c.data)) + numbers[i] * result_size, cast(sums[i], result));
    return Values();
  });
}

}  // namespace

const PanelCode* PanelCode::find(Dtype dtype, Dtype result, Addressing addressing, Target target,
                                 IfMissing if_missing) {
  static std::array<LastingMixedCode<PanelCode>, 3> codes;
  const auto kind = static_cast<size_t>(addressing);
  return codes.at(kind).find(dtype, result, target, [&]() -> std::unique_ptr<const PanelCode> {
    std::unique_ptr<PanelCode> code(new PanelCode(dtype, target));
    const int lanes = code->lanes_, most_vectors = code->width_ / lanes;
    constexpr std::array kOwners{"matmul", "convolution", "depthwise convolution"};
    std::vector<Recipe> recipes;
    const std::string dtypes = result == dtype ? to_text(dtype) : fmt::format("{} to {}", dtype, result);
    const auto add = [&](std::string_view what, std::function<void(const ir::Function&)> emit) {
      recipes.push_back(Recipe::named(fmt::format("the {} {}'s {}", dtypes, kOwners.at(kind), what), std::move(emit)));
    };
    const auto add_product = [&](PanelShape shape) {
      add(fmt::format("tile of {} {} vectors", shape.vectors, shape.is_ragged ? "ragged" : "whole"),
          [=](const ir::Function& function) {
            ProductEmitter(function, result, target.multiplies_pairs(dtype), addressing, shape)
                .emit(rows_in_tile(shape.vectors, target));
          });
    };
    for (int vectors = 1; vectors <= most_vectors; ++vectors) add_product({lanes, vectors, true});
    if (!target.has_cheap_masks()) add_product({lanes, most_vectors, false});
    const bool has_dots = addressing == Addressing::kStrides;
    if (has_dots)
      add("dot products", [&](const ir::Function& function) { emit_dot_products(function, dtype, result, lanes); });

    code->products_ = generate(recipes, target, if_missing);
    if (std::ranges::count(code->products_, nullptr, &std::unique_ptr<const LinkedCode>::get) > 0) return nullptr;
    if (has_dots) {
      code->dot_products_ = std::move(code->products_.back());
      code->products_.pop_back();
    }
    return code;
  });
}

int64_t PanelCode::tile_height(int64_t columns) const {
  return rows_in_tile(static_cast<int>(divide_up(columns, lanes_)), target_);
}

}  // namespace astern::kernels::cpu
