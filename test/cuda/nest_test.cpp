// Loop nests on the GPU, against the reference back end.
#include <set>

#include "astern/cache/cache.h"
#include "kernels/cuda/scatter_source.h"
#include "test/cuda/calls.h"
#include "test/kernels/random_nest.h"
#include "test/kernels/samples.h"

namespace astern::kernels::test {
namespace {

using enum Op;

void require_reference_bits(const Nest& nest) {
  const std::vector<Data> expected = nest.run_for_all(reference_backend()), actual = nest.run_for_all(through_gpu());
  for (size_t access = 0; access < actual.size(); ++access) {
    CAPTURE(access);
    REQUIRE(is_same(actual[access], expected[access]));
  }
}

Data pattern(Dtype dtype, int64_t size, int64_t period) {
  return Data(dtype, size, [=](int64_t i) { return i * 7919 % period; });
}

TEST_CASE("Random nests on a GPU give the reference's results") {
  for (int seed = 0; seed < 75; ++seed) {
    CAPTURE(seed);
    require_reference_bits(RandomNest(seed, /*is_large=*/seed % 5 == 0).nest());
  }
}

TEST_CASE("Each op on a GPU gives the reference's result, for special values of every dtype") {
  // The CUDA Programming Guide allows erfc 4 units in float32 and 5 in float64, and the other functions fewer.
  constexpr double kMostUlps = 5;
  const std::set<Op> inexact{kExp, kExp2, kExpm1,   kLog, kLog2, kLog10, kLog1p, kSin,
                             kCos, kTanh, kSigmoid, kErf, kErfc, kPow,   kAtan2};
  for (const Dtype dtype : kDtypes) {
    // All the ops of a dtype share one kernel, since compiling is slow.
    const std::vector<Data> widest = operands_for(kWhere, dtype);
    const int64_t size = widest[0].size();
    Nest nest({size});
    std::vector<std::pair<Op, int16_t>> results;
    for (int number = 0; number < kNumOps; ++number) {
      const auto op = static_cast<Op>(number);
      if (!accepts(op, dtype) || op == kCheckIndex || op == kWrapIndex) continue;
      std::array<int16_t, 3> args{-1, -1, -1};
      for (size_t i = 0; const Data& operand : operands_for(op, dtype)) {
        const auto repeated = [&](int64_t at) { return operand[at % operand.size()]; };
        args[i++] = nest.load(Data(operand.dtype(), size, repeated), {1});
      }
      results.emplace_back(op, nest.nest.num_accesses);
      nest.store(nest.map(op, args[0], args[1], args[2]), {1});
    }
    const std::vector<Data> expected = nest.run_for_all(reference_backend()), actual = nest.run_for_all(through_gpu());
    for (const auto& [op, access] : results) {
      CAPTURE(info(op).name, dtype);
      double worst = 0;
      for (int64_t i = 0; i < size && inexact.contains(op); ++i) {
        worst = std::max(worst, ulps_between(actual[access][i], expected[access][i], dtype));
      }
      CHECK((inexact.contains(op) ? worst <= kMostUlps : is_same(actual[access], expected[access])));
    }
  }
}

TEST_CASE("A GPU converts between all dtypes as the reference does") {
  const Data input = operands_for(kCopy, GENERATE(from_range(kDtypes)))[0];
  Nest nest({input.size()});
  const int16_t x = nest.load(input, {1});
  for (const Dtype to : kDtypes) nest.store(nest.convert(x, to), {1});
  require_reference_bits(nest);
}

TEST_CASE("Reductions that feed each other are right for teams of every size, and in stages") {
  const auto [rows, columns] =
      GENERATE(table<int64_t, int64_t>({{300, 2}, {37, 33}, {5, 1030}, {2, 70'001}, {70'001, 3}, {1, 200'000}}));
  const DimSet reduced = GENERATE(0b01, 0b10);
  CAPTURE(rows, columns, reduced);
  Nest nest({rows, columns}, reduced);
  const int16_t x = nest.load(pattern(kFloat32, rows * columns, 13), {columns, 1});
  const int16_t shifted = nest.map(kSub, x, nest.reduce(Reducer::kMax, x));
  nest.add(kStore, kFloat32, 0, nest.map(kSub, shifted, nest.reduce(Reducer::kSum, shifted)));
  require_reference_bits(nest);
}

TEST_CASE("A reduction on a GPU keeps NaN, and one of nothing stores its identity") {
  Nest extremes({2, 70}, 0b10);
  const int16_t x = extremes.load(Data(kFloat32, 140, [](int64_t i) { return i == 111 ? NAN : i % 3 - 1.5; }), {70, 1});
  for (const Reducer reducer : {Reducer::kMax, Reducer::kMin}) extremes.store(extremes.reduce(reducer, x), {1, 0});
  require_reference_bits(extremes);

  Nest empty({2, 0}, 0b10);
  const int16_t none = empty.load(Data(kFloat32, 0), {0, 0});
  empty.store(empty.map(kAdd, empty.reduce(Reducer::kProd, none), empty.reduce(Reducer::kSum, none)), {1, 0});
  CHECK(empty.run(through_gpu()).values() == std::vector<double>{1, 1});
}

TEST_CASE("Scatters that collide on a GPU go in row-major order") {
  const Instruction::Kind kind = GENERATE(kScatter, kScatterReduce);
  const auto [dtype, rows, width] =
      GENERATE(table<Dtype, int64_t, int64_t>({{kFloat32, 3000, 1}, {kFloat32, 90, 70}, {kInt64, 90, 5}}));
  CAPTURE(kind, dtype, rows, width);
  Nest nest({rows, width});
  // With a step of 3 the slices overlap in part, too.
  const int16_t index = nest.map(kMul, nest.load(pattern(kInt64, rows, 11), {1, 0}), nest.constant(3));
  const int16_t value = nest.load(Data(dtype, rows * width, [](int64_t i) { return 99 * std::sin(i); }), {width, 1});
  nest.add(kind, dtype, nest.access(counting(dtype, 30 + width), {0, 1}), index, value);
  nest.nest.body.back().reducer = GENERATE(Reducer::kSum, Reducer::kMax);
  require_reference_bits(nest);
}

TEST_CASE("Long runs of a scatter-add on a GPU take each term once") {
  const auto [dtype, rows, width, places] = GENERATE(table<Dtype, int64_t, int64_t, int64_t>({{kFloat32, 512, 1, 1},
                                                                                              {kFloat32, 1024, 1, 1},
                                                                                              {kFloat32, 5000, 1, 3},
                                                                                              {kFloat32, 2500, 5, 3},
                                                                                              {kUInt8, 1500, 1, 1}}));
  CAPTURE(dtype, rows, width, places);
  Nest nest({rows, width});
  const int16_t index = nest.map(kMul, nest.load(pattern(kInt64, rows, places), {1, 0}), nest.constant(3));
  const int16_t value = nest.load(pattern(dtype, rows * width, 101), {width, 1});  // Whose sums are exact in any order.
  nest.add(kScatterReduce, dtype, nest.access(counting(dtype, 30 + width), {0, 1}), index, value);
  require_reference_bits(nest);
}

TEST_CASE("A long run of a scatter-add on a GPU is summed in chunks, alike on every run") {
  // One after another, each 1 would be rounded away.
  constexpr int64_t kTerms = 4096, kStart = 1 << 25;
  Nest nest({kTerms});
  const int16_t index = nest.load(pattern(kInt64, kTerms, 1), {1});
  const int16_t value = nest.load(Data(kFloat32, kTerms, [](int64_t) { return 1; }), {1});
  nest.add(kScatterReduce, kFloat32, nest.access(Data::of<float>({kStart}), {0}), index, value);
  for (int run = 0; run < 2; ++run) CHECK(nest.run(through_gpu())[0] == kStart + kTerms - cuda::kChunkEntries);
}

TEST_CASE("Packs start anywhere, and end with the buffer") {
  const int64_t count = GENERATE(1, 2, 3, 4, 1025, 1026, 1027);
  Nest nest({count});
  const int16_t x = nest.load(counting(kFloat32, count), {1});
  const int16_t y = nest.convert(nest.load(counting(kUInt8, count), {1}), kFloat32);
  nest.store(nest.convert(nest.map(kAdd, x, y), kFloat64), {1});
  require_reference_bits(nest);
}

TEST_CASE("A fault on a GPU names a bad value, and reads nothing out of range") {
  const auto run = [&](Op op, int64_t first, int64_t second) {
    map_all(through_gpu(), op, {Data::of<int64_t>({0, first, 0}), Data::of<int64_t>({1, second, 1})});
  };
  CHECK_ERROR(run(kCheckIndex, 7, 5), "index 7 is out of range for a dimension of size 5");
  CHECK_ERROR(run(kWrapIndex, -6, 5), "index -6 is out of range for a dimension of size 5");
  CHECK_ERROR(run(kDiv, 1, 0), "integer division by zero");

  Nest nest({3});
  const int16_t index = nest.map(kCheckIndex, nest.load(Data(kInt64, 3), {1}), nest.constant(0));
  nest.store(nest.add(kGather, kFloat32, nest.access(Data(kFloat32, 0), {0}), index), {1});
  CHECK_ERROR(nest.run(through_gpu()), "index 0 is out of range for a dimension of size 0");
}

TEST_CASE("Positions on a GPU go past 32 bits") {
  Nest nest({40}, 1);
  nest.store(nest.reduce(Reducer::kSum, nest.position({int64_t{1} << 33})), {0});
  CHECK(nest.run(through_gpu()).at<int64_t>(0) == int64_t{780} << 33);
}

TEST_CASE("A nest may have more buffers than a launch's arguments hold") {
  constexpr int kCount = 4200;
  Nest nest({1});
  const Data one = Data::of<int32_t>({1});
  for (int i = 0; i < kCount; ++i) nest.access(one, {0});
  nest.store(nest.map(kAdd, nest.add(kLoad, kInt32, 0), nest.add(kLoad, kInt32, kCount - 1)), {1});
  CHECK(nest.run(through_gpu())[0] == 2);
}

TEST_CASE("A table of rows of any lengths is mapped, or reduced, row by row") {
  const bool reduces = GENERATE(false, true);
  const int64_t count = GENERATE(3, 150);  // The larger table does not fit among the arguments.
  Nest nest({1}, reduces ? 1 : 0);
  const int16_t x = nest.load(Data(kFloat32, 1), {1});
  nest.store(reduces ? nest.reduce(Reducer::kSum, x) : nest.map(kAdd, x, x), {reduces ? 0 : 1});
  const auto run = [&](Backend& backend) {
    std::vector<int64_t> lengths;
    std::vector<Data> data;
    std::vector<Buffer> table;
    for (int64_t row = 0; row < count; ++row) {
      lengths.push_back(row == 1 ? 90'001 : 1 + row * 37 % 300);
      table.push_back(data.emplace_back(pattern(kFloat32, lengths.back(), 5 + row)).buffer());
      table.push_back(data.emplace_back(rubbish(kFloat32, reduces ? 1 : lengths.back())).buffer());
    }
    backend.run_each(nest.nest, lengths, table);
    return data;
  };
  const std::vector<Data> expected = run(reference_backend()), actual = run(through_gpu());
  for (size_t i = 0; i < actual.size(); ++i) REQUIRE(is_same(actual[i], expected[i]));
}

TEST_CASE("New extents generate no code for a GPU") {
  const auto sum = [](int64_t rows, int64_t columns) {
    Nest nest({rows, columns}, 0b10);
    nest.store(nest.reduce(Reducer::kSum, nest.load(counting(kFloat64, rows * columns), {columns, 1})), {1, 0});
    return nest.run(through_gpu())[0];
  };
  CHECK(sum(2, 3) == 3);
  const cache::Stats before = cache::stats();
  CHECK(sum(5, 40) == 780);
  CHECK(sum(2, 100'000) == 4'999'950'000);
  CHECK(cache::stats().kernels_compiled + cache::stats().kernels_loaded ==
        before.kernels_compiled + before.kernels_loaded);
}

}  // namespace
}  // namespace astern::kernels::test
