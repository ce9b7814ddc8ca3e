#include "kernels/cpu/copier.h"

#include <algorithm>
#include <cstring>

#include "core/check.h"
#include "core/small_vector.h"
#include "core/visit_dtype.h"
#include "kernels/cpu/lasting_code.h"

namespace astern::kernels::cpu {
namespace {

using ir::Value;
using ir::Values;
using Loops = SmallVector<CopyLoop, 8>;

/// The source's rows are dense. They become the columns of the target in a transposition, and otherwise its rows.
struct Block {
  const char* from;
  char* to;
  int64_t rows, columns;
  int64_t from_stride, to_stride;
};

struct Dtypes {
  Dtype from, to;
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

// A square that hangs over an edge repeats the last row, and stores its last column last.
void emit_square(const ir::Function& function, Dtypes dtypes, int lanes, const Value& top, const Value& left,
                 bool may_hang) {
  const int64_t from_size = elementSize(dtypes.from), to_size = elementSize(dtypes.to);
  const Value rows = function.field(offsetof(Block, rows)) - top;
  const Value columns = function.field(offsetof(Block, columns)) - left;
  const Value from_step = function.field(offsetof(Block, from_stride)) * from_size;
  const Value to_step = function.field(offsetof(Block, to_stride)) * to_size;
  const Value from = function.field(offsetof(Block, from)) + top * from_step + left * from_size;
  const Value to = function.field(offsetof(Block, to)) + left * to_step + top * to_size;
  const auto within = [&](int i, const Value& count) { return may_hang ? smaller(count - 1, i) : count.like(i); };
  const auto mask = [&](const Value& count) { return may_hang ? function.first_lanes(count, lanes) : Value(); };

  Values square;
  for (int i = 0; i < lanes; ++i)
    square.push_back(cast(load(dtypes.from, from + within(i, rows) * from_step, lanes, mask(columns)), dtypes.to));
  transpose(square);
  for (int i = lanes - 1; i >= 0; --i) store(to + within(i, columns) * to_step, square[i], mask(rows));
}

void emit_transposition(const ir::Function& function, Dtypes dtypes, int lanes) {
  const Value rows = function.field(offsetof(Block, rows));
  const Value columns = function.field(offsetof(Block, columns));
  loop(0, rows, lanes, {}, [&](const Value& top, const Values&) {
    const Value whole = select(rows - top < lanes, 0, columns & -lanes);
    for (const bool may_hang : {false, true}) {
      loop(may_hang ? whole : 0, may_hang ? columns : whole, lanes, {}, [&](const Value& left, const Values&) {
        emit_square(function, dtypes, lanes, top, left, may_hang);
        return Values();
      });
    }
    return Values();
  });
}

void emit_conversion(const ir::Function& function, Dtypes dtypes, int lanes) {
  const int64_t from_size = elementSize(dtypes.from), to_size = elementSize(dtypes.to);
  const Value columns = function.field(offsetof(Block, columns)), whole = columns & -lanes;
  loop(0, function.field(offsetof(Block, rows)), 1, {}, [&](const Value& row, const Values&) {
    const Value from =
        function.field(offsetof(Block, from)) + row * function.field(offsetof(Block, from_stride)) * from_size;
    const Value to = function.field(offsetof(Block, to)) + row * function.field(offsetof(Block, to_stride)) * to_size;
    const auto convert = [&](const Value& column, const Value& mask) {
      store(to + column * to_size, cast(load(dtypes.from, from + column * from_size, lanes, mask), dtypes.to), mask);
      return Values();
    };
    loop(0, whole, lanes, {}, [&](const Value& column, const Values&) { return convert(column, {}); });
    return when(whole < columns, {}, [&] { return convert(whole, function.first_lanes(columns - whole, lanes)); });
  });
}

template <class From, class To>
void copy_one_by_one(const CopyLoop& outer, const CopyLoop& inner, const char* from, char* to) {
  for (int64_t i = 0; i < outer.extent; ++i) {
    const From* source = reinterpret_cast<const From*>(from) + i * outer.from_stride;
    To* target = reinterpret_cast<To*>(to) + i * outer.to_stride;
    for (int64_t j = 0; j < inner.extent; ++j) target[j * inner.to_stride] = source[j * inner.from_stride];
  }
}

/// Gives at least two loops, merged where they are one run. The last has the target's smallest stride. If the source
/// is dense along another, that comes just before.
Loops arranged(ArrayRef<CopyLoop> given) {
  Loops sorted = given, loops;
  std::ranges::sort(sorted, std::greater(), &CopyLoop::to_stride);
  for (const CopyLoop& loop : sorted) {
    if (loop.extent == 1) continue;
    if (!loops.empty() && loops.back().from_stride == loop.extent * loop.from_stride &&
        loops.back().to_stride == loop.extent * loop.to_stride) {
      loops.back() = {loops.back().extent * loop.extent, loop.from_stride, loop.to_stride};
    } else {
      loops.push_back(loop);
    }
  }
  while (loops.size() < 2) loops.insert_at(0, {1, 0, 0});
  CopyLoop* const last = &loops.back();
  CopyLoop* const dense = std::ranges::find(loops.begin(), last, 1, &CopyLoop::from_stride);
  if (dense != last && last->from_stride != 1) std::rotate(dense, dense + 1, last);
  return loops;
}

}  // namespace

const Copier* Copier::find(Dtype from, Dtype to, Target target, IfMissing if_missing) {
  static LastingMixedCode<Copier> copiers;
  return copiers.find(from, to, target, [&]() -> std::unique_ptr<const Copier> {
    ASTERN_ASSERT(from == to || wide(from) == to || from == wide(to));
    const int lanes = target.lanes_of(from);
    std::vector<Recipe> recipes;
    const auto add = [&](std::string_view what, auto* emit) {
      recipes.push_back(Recipe::named(fmt::format("the {} of {} to {}", what, from, to),
                                      [=](const ir::Function& function) { emit(function, {from, to}, lanes); }));
    };
    add("transposition", emit_transposition);
    if (from != to) add("conversion", emit_conversion);
    std::vector<std::unique_ptr<const LinkedCode>> code = generate(recipes, target, if_missing);
    return std::unique_ptr<const Copier>(code.front() && code.back() ? new Copier(from, to, lanes, std::move(code))
                                                                     : nullptr);
  });
}

void Copier::operator()(ArrayRef<CopyLoop> loops, const char* from, char* to) const {
  if (std::ranges::all_of(loops, [](const CopyLoop& loop) { return loop.extent > 0; }))
    copy_nest(arranged(loops), from, to);
}

void Copier::copy_nest(ArrayRef<CopyLoop> loops, const char* from, char* to) const {
  if (loops.size() == 2) return copy_matrix(loops[0], loops[1], from, to);
  for (int64_t i = 0; i < loops[0].extent; ++i) {
    copy_nest(loops.slice(1), from + i * loops[0].from_stride * from_size_, to + i * loops[0].to_stride * to_size_);
  }
}

void Copier::copy_matrix(const CopyLoop& outer, const CopyLoop& inner, const char* from, char* to) const {
  if (inner.to_stride == 1 && inner.from_stride == 1 && converts()) {
    Block rows{from, to, outer.extent, inner.extent, outer.from_stride, outer.to_stride};
    (*code_[1])(&rows);
  } else if (inner.to_stride == 1 && inner.from_stride == 1) {
    for (int64_t i = 0; i < outer.extent; ++i) {
      std::memcpy(to + i * outer.to_stride * to_size_, from + i * outer.from_stride * from_size_,
                  inner.extent * to_size_);
    }
  } else if (inner.to_stride == 1 && outer.from_stride == 1) {
    // The side whose lines are further apart is the one to stream through, a few lines at a time.
    const int64_t strip = outer.to_stride > inner.from_stride ? lanes_ : outer.extent;
    for (int64_t left = 0; left < outer.extent; left += strip) {
      Block part{from + left * from_size_,
                 to + left * outer.to_stride * to_size_,
                 inner.extent,
                 std::min(strip, outer.extent - left),
                 inner.from_stride,
                 outer.to_stride};
      (*code_[0])(&part);
    }
  } else {
    visit_dtype(is_narrow(to_) ? to_ : from_, [&]<class T>(T) {
      using Wide = opmath_type<T>;
      (!converts()      ? copy_one_by_one<T, T>
       : is_narrow(to_) ? copy_one_by_one<Wide, T>
                        : copy_one_by_one<T, Wide>)(outer, inner, from, to);
    });
  }
}

}  // namespace astern::kernels::cpu
