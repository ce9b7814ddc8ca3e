#pragma once

#include <algorithm>
#include <numeric>
#include <random>

#include "test/kernels/nests.h"

namespace astern::kernels::test {

/// Makes nests whose arithmetic is exact, so that every order of summation gives one result.
class RandomNest {
 public:
  RandomNest(uint64_t seed, bool is_large) : random_(seed), nest_({}, 0) {
    const int64_t most_points = is_large ? 150'000 : 1'500;
    int64_t points = 1;
    for (int loop = below(4) + (is_large ? 1 : 0); loop > 0; --loop) {
      const int64_t room = most_points / points;
      const int64_t extent =
          is_large && loop == 1 ? room : std::min(room, pick<int64_t>({1, 2, 3, 5, 16, 19, 37, 130}));
      nest_.nest.extents.insert_at(below(nest_.nest.extents.size() + 1), extent);
      points *= extent;
    }
    const bool scatters = below(5) == 0;
    nest_.nest.reduced = scatters || below(4) == 0 ? 0 : below(size_t{1} << rank());
    order_ = shuffled_loops();
    for (int i = below(3); i >= 0; --i) add_load();
    for (int i = below(10); i > 0; --i) add_step();
    if (scatters) {
      add_scatter();
      return;
    }
    if (nest_.nest.reduced != 0) add_reduction();
    add_store(values_.back());
    if (below(2) == 0) add_store(any_value());
    if (below(3) == 0) add_update();
  }

  const Nest& nest() const { return nest_; }

 private:
  struct Made {
    int16_t value;
    bool is_row;
  };
  static constexpr int64_t kIndexLimit = 7;

  int below(size_t limit) { return static_cast<int>(random_() % limit); }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }
  size_t rank() const { return nest_.nest.extents.size(); }
  Dtype any_dtype() { return pick({kBool, kUInt8, kInt32, kInt64, kFloat32, kFloat32, kFloat64}); }
  Made any_value() { return values_[values_.size() - 1 - std::min(below(values_.size()), below(values_.size()))]; }
  DimSet any_loops() { return below(2) == 0 ? ~DimSet{0} : random_(); }
  bool is_row(DimSet loops) const { return (loops & nest_.nest.reduced) == 0; }
  Data any_data(Dtype dtype, int64_t size) {
    return Data(dtype, size, [&](int64_t) { return below(kIndexLimit); });
  }

  Dims shuffled_loops() {
    Dims loops(rank());
    std::iota(loops.begin(), loops.end(), 0);
    for (size_t i = 1; i < rank(); ++i) std::swap(loops[i], loops[below(i + 1)]);
    return loops;
  }

  /// Mostly dense and in one order, as real operands are.
  Dims strides_along(DimSet loops) {
    Dims strides(rank());
    int64_t stride = 1;
    for (const int64_t loop : below(4) == 0 ? shuffled_loops() : order_) {
      if (!contains(loops, loop)) continue;
      strides[loop] = below(8) == 0 ? stride + 1 : stride;
      stride = strides[loop] * nest_.nest.extents[loop];
    }
    return strides;
  }

  Made load(Dtype dtype, DimSet loops) {
    const Dims strides = strides_along(loops);
    return {nest_.load(any_data(dtype, nest_.span(strides)), strides), is_row(loops)};
  }
  void add_load() { values_.push_back(load(any_dtype(), any_loops())); }

  Made any_index() {
    const Made index = load(kInt64, random_());
    return {nest_.map(Op::kCheckIndex, index.value, nest_.constant(kIndexLimit)), index.is_row};
  }
  int16_t indexed_access(Dtype dtype, DimSet loops) {
    const Dims strides = strides_along(loops);
    return nest_.access(any_data(dtype, nest_.span(strides) + kIndexLimit - 1), strides);
  }

  void add_map() {
    const Made a = any_value(), b = any_value();
    const int16_t x = a.value, y = nest_.convert(b.value, nest_.dtype(x));
    const Op op = pick({Op::kAdd, Op::kAdd, Op::kMaximum, Op::kMinimum, Op::kLt, Op::kWhere});
    const int16_t result = op == Op::kWhere ? nest_.map(op, nest_.map(Op::kNe, x, y), y, x) : nest_.map(op, x, y);
    values_.push_back({result, a.is_row && b.is_row});
  }

  void add_reduction() {
    // A sum of sums of sums could outgrow what float64 holds exactly.
    const Reducer reducer = below(3) > 0 && ++num_sums_ <= 2 ? Reducer::kSum : pick({Reducer::kMax, Reducer::kMin});
    values_.push_back({nest_.reduce(reducer, any_value().value), true});
  }

  void add_step() {
    const int choice = below(10);
    const DimSet loops = any_loops();
    if (choice == 0) {
      values_.push_back({nest_.map(Op::kAnd, nest_.position(strides_along(loops)), nest_.constant(15)), is_row(loops)});
    } else if (choice == 1) {
      const Made index = any_index();
      const Dtype dtype = any_dtype();
      values_.push_back(
          {nest_.add(kGather, dtype, indexed_access(dtype, loops), index.value), index.is_row && is_row(loops)});
    } else if (choice <= 3) {
      add_reduction();
    } else {
      add_map();
    }
  }

  void add_store(Made made) {
    nest_.store(made.value, strides_along(made.is_row && below(4) > 0 ? ~nest_.nest.reduced : ~DimSet{0}));
  }

  /// Overwrites an input, which a later instruction still reads.
  void add_update() {
    const int16_t old = load(kFloat32, ~DimSet{0}).value;
    const int16_t sum = nest_.map(Op::kAdd, old, nest_.convert(any_value().value, kFloat32));
    const int16_t access = nest_.nest.body[old].access;
    nest_.add(kStore, kFloat32, access, sum);
    add_store({nest_.add(kLoad, kFloat32, access), false});
  }

  void add_scatter() {
    const int16_t value = values_.back().value, index = any_index().value;
    const Dtype dtype = nest_.dtype(value);
    nest_.add(pick({kScatter, kScatterReduce}), dtype, indexed_access(dtype, random_()), index, value);
    nest_.nest.body.back().reducer = pick({Reducer::kSum, Reducer::kSum, Reducer::kProd, Reducer::kMax, Reducer::kMin});
  }

  std::mt19937_64 random_;
  Nest nest_;
  Dims order_;
  std::vector<Made> values_;
  int num_sums_ = 0;
};

}  // namespace astern::kernels::test
