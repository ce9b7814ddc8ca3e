#include <sys/wait.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <thread>

#include "astern/cache/cache.h"
#include "kernels/cpu/compile.h"
#include "kernels/cpu/generation.h"
#include "test/kernels/random_nest.h"

namespace astern::kernels::test {
namespace {

using Numbers = std::vector<double>;

void check_random_nests(int count, bool is_large) {
  for (int seed = 0; seed < count; ++seed) {
    const RandomNest random(seed, is_large);
    const std::vector<Data> expected = random.nest().run_for_all(reference_backend());
    const std::vector<Data> actual =
        with_threads(3, [&] { return random.nest().run_for_all(backend_with(4 << seed % 3)); });
    for (size_t access = 0; access < actual.size(); ++access) {
      CAPTURE(seed, access);
      REQUIRE(actual[access].has_bits_of(expected[access]));
    }
  }
}

Nest sum_of(const Data& data, int64_t rows, int64_t columns, DimSet reduced) {
  Nest nest({rows, columns}, reduced);
  const int64_t column_stride = contains(reduced, 1) ? 0 : 1, row_stride = contains(reduced, 0) ? 0 : 1;
  nest.store(nest.reduce(Reducer::kSum, nest.load(data, {columns, 1})), {row_stride, column_stride});
  return nest;
}

int status_of(pid_t child) {
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

TEST_CASE("Random small nests give the reference's results", "[code]") { check_random_nests(600, false); }

TEST_CASE("Random nests that are cut among threads give the reference's results") { check_random_nests(90, true); }

TEST_CASE("A separable scatter keeps the order of its sums on any number of threads") {
  constexpr int64_t kBatch = 3, kRows = 4001, kPlaces = 37;
  const int64_t width = GENERATE(1, 3, 21, 131);
  const bool has_offset_for_each_row = GENERATE(false, true);
  Nest nest({kBatch, kRows, width});
  nest.nest.is_separable = true;
  const Data offsets(kInt64, kRows * width, [&](int64_t i) { return i * i % kPlaces * width; });
  const int16_t offset = nest.load(offsets, has_offset_for_each_row ? Dims{0, 1, 0} : Dims{0, width, 1});
  const int16_t value = nest.load(Data(kFloat32, kBatch * kRows * width, [](int64_t i) { return std::sin(i); }),
                                  {kRows * width, width, 1});
  const int16_t target = nest.access(counting(kFloat32, kBatch * kPlaces * width), {kPlaces * width, 0, 1});
  nest.add(GENERATE(kScatter, kScatterReduce), kFloat32, target, offset, value);
  const Data expected = nest.run(reference_backend());
  for (const int threads : {2, 13})
    CHECK(with_threads(threads, [&] { return nest.run(cpu_backend()); }).has_bits_of(expected));
}

TEST_CASE("Short rows have the same bits whether there are enough of them to unroll or not", "[code]") {
  const int64_t width = GENERATE(2, 3, 4);
  const Dtype dtype = GENERATE(kFloat32, kFloat64);
  Backend& backend = backend_with(GENERATE(4, 8, 16));
  const auto normalised = [&](int64_t rows) {
    Nest nest({rows, width}, 0b10);
    const int16_t offset = nest.load(Data(kInt64, rows, [&](int64_t i) { return (10 - i % 11) * width; }), {1, 0});
    const Data table(dtype, 11 * width, [](int64_t i) { return std::exp(i % 9) / 3; });
    const int16_t x = nest.map(Op::kAdd, nest.load(counting(dtype, rows * width), {width, 1}),
                               nest.add(kGather, dtype, nest.access(table, {0, 1}), offset));
    nest.store(nest.map(Op::kDiv, x, nest.reduce(Reducer::kSum, x)), {width, 1});
    return nest.run(backend).values();
  };
  const Numbers few = normalised(31), many = normalised(77);
  CHECK(std::equal(few.begin(), few.end(), many.begin()));
}

TEST_CASE("A product and a sum are each rounded, and never contracted") {
  const Dtype dtype = GENERATE(kFloat32, kFloat64);
  Backend& backend = backend_with(GENERATE(0, 4, 8, 16));
  // The square of 1 + tiny rounds to 1 + 2 * tiny. A fused multiply-add would keep the square of tiny.
  const double tiny = dtype == kFloat32 ? 0x1p-13 : 0x1p-30;
  const auto filled = [&](double value) { return Data(dtype, 37, [=](int64_t) { return value; }); };
  for (const Op op : {Op::kAdd, Op::kSub}) {
    Nest nest({37});
    const int16_t x = nest.load(filled(1 + tiny), {1});
    const int16_t rounded = nest.load(filled((op == Op::kAdd ? -1 : 1) * (1 + 2 * tiny)), {1});
    nest.store(nest.map(op, nest.map(Op::kMul, x, x), rounded), {1});
    CHECK(nest.run(backend).values() == Numbers(37, 0));
  }
}

TEST_CASE("ASTERN_MAX_ISA caps the width of vectors") {
  const int widest = cpu::Target::host().lanes();
  setenv("ASTERN_MAX_ISA", "avx2", 1);
  CHECK(cpu::Target::host().lanes() == std::min(widest, 8));
  unsetenv("ASTERN_MAX_ISA");
}

TEST_CASE("Reductions feed each other, and may overwrite their input") {
  Nest nest({2, 3}, 0b10);
  const int16_t x = nest.load(Data::of<float>({1, 2, 4, 8, 8, 0}), {3, 1});
  const int16_t shifted = nest.map(Op::kSub, x, nest.reduce(Reducer::kMax, x));
  nest.add(kStore, kFloat32, 0, nest.map(Op::kSub, shifted, nest.reduce(Reducer::kSum, shifted)));
  CHECK(nest.run(backend_with(GENERATE(0, 4, 8, 16))).values() == Numbers{2, 3, 5, 8, 8, 0});
}

TEST_CASE("Each reducer gives its result along rows and along columns, and keeps NaN", "[code]") {
  Backend& backend = backend_with(GENERATE(0, 4, 8, 16));
  const auto reduce = [&](Reducer reducer, bool along_rows, float last) {
    Nest nest({2, 3}, along_rows ? 0b10 : 0b01);
    nest.store(nest.reduce(reducer, nest.load(Data::of<float>({-1, -2, -3, 4, 5, last}), {3, 1})),
               {along_rows, !along_rows});
    return nest.run(backend).values();
  };
  CHECK(reduce(Reducer::kProd, true, 6) == Numbers{-6, 120});
  CHECK(reduce(Reducer::kProd, false, 6) == Numbers{-4, -10, -18});
  CHECK(reduce(Reducer::kMax, true, 6) == Numbers{-1, 6});
  CHECK(reduce(Reducer::kMin, true, 6) == Numbers{-3, 4});
  for (const Reducer reducer : {Reducer::kMax, Reducer::kMin}) {
    for (const bool along_rows : {false, true}) CHECK(std::isnan(reduce(reducer, along_rows, NAN).back()));
  }
}

TEST_CASE("A reduction of nothing stores its identity, and reads nothing") {
  Nest nest({2, 0}, 0b10);
  const int16_t x = nest.load(Data(kFloat32, 0), {0, 0});
  nest.store(nest.map(Op::kAdd, nest.reduce(Reducer::kProd, x), nest.reduce(Reducer::kSum, x)), {1, 0});
  CHECK(nest.run(backend_with(GENERATE(0, 16))).values() == Numbers{1, 1});
}

TEST_CASE("Scatters that collide go in row-major order", "[code]") {
  Backend& backend = backend_with(GENERATE(0, 4, 8, 16));
  const auto scatter = [&](Instruction::Kind kind) {
    Nest nest({2, 2});
    const int16_t index = nest.load(Data::of<int64_t>({0, 1, 1, 0}), {1, 2});
    const int16_t value = nest.load(Data::of<float>({1, 2, 4, 8}), {1, 2});
    nest.add(kind, kFloat32, nest.access(Data(kFloat32, 2), {0, 0}), index, value);
    return nest.run(backend).values();
  };
  CHECK(scatter(kScatter) == Numbers{8, 2});
  CHECK(scatter(kScatterReduce) == Numbers{9, 6});
}

TEST_CASE("A bad index stops a gather from an empty buffer before it reads") {
  Nest nest({3});
  const int16_t index = nest.map(Op::kCheckIndex, nest.load(Data(kInt64, 3), {1}), nest.constant(0));
  nest.store(nest.add(kGather, kFloat32, nest.access(Data(kFloat32, 0), {0}), index), {1});
  Backend& backend = backend_with(GENERATE(0, 8, 16));
  CHECK_ERROR(nest.run(backend), "index 0 is out of range for a dimension of size 0");
}

TEST_CASE("Loads and stores of every other element touch no other", "[code]") {
  const int64_t count = GENERATE(2, 16, 37);
  const Dtype dtype = GENERATE(kUInt8, kFloat32, kFloat64);
  Nest nest({count});
  const int16_t value = nest.load(counting(dtype, 2 * count - 1), {2});
  nest.add(kStore, dtype, nest.access(Data(dtype, 2 * count - 1, [](int64_t) { return 99; }), {2}), value);
  const Data expected(dtype, 2 * count - 1, [](int64_t i) { return i % 2 == 0 ? i : 99; });
  CHECK(nest.run(backend_with(GENERATE(4, 8, 16))).has_bits_of(expected));
}

TEST_CASE("A load that stands still along a pair gives its element to both points") {
  const auto [rows, pairs] = GENERATE(table<int64_t, int64_t>({{1, 3}, {3, 21}, {150, 301}, {1, 70'001}}));
  const DimSet reduced = GENERATE(0b000, 0b001, 0b110, 0b111, 0b100, 0b010);
  Nest nest({rows, pairs, 2}, reduced);
  const int16_t shared = nest.load(counting(kInt64, rows * (pairs + 1) - 1), {pairs + 1, 1, 0});
  int16_t value = nest.map(Op::kXor, shared, nest.load(counting(kInt64, rows * pairs * 2), {pairs * 2, 2, 1}));
  Dims sizes{rows, pairs, 2};
  for (size_t d = 0; d < sizes.size(); ++d) sizes[d] = contains(reduced, d) ? 1 : sizes[d];
  if (reduced != 0) value = nest.reduce(Reducer::kSum, value);
  nest.store(value, broadcast_strides(Layout::contiguous(sizes), nest.nest.extents));
  const Data expected = nest.run(reference_backend());
  for (const int lanes : {4, 8, 16})
    CHECK(with_threads(3, [&] { return nest.run(backend_with(lanes)); }).has_bits_of(expected));
}

TEST_CASE("A sine and a cosine of one value have the bits that each has alone", "[code]") {
  const Data angles(kFloat32, 77, [](int64_t i) { return i == 0 ? -0.0 : std::pow(-1.3, i); });
  const auto last_of = [&](std::initializer_list<Op> ops) {
    Nest nest({77});
    const int16_t angle = nest.load(angles, {1});
    for (const Op op : ops) nest.store(nest.map(op, angle), {1});
    return nest.run(cpu_backend());
  };
  CHECK(last_of({Op::kCos, Op::kSin}).has_bits_of(last_of({Op::kSin})));
  CHECK(last_of({Op::kSin, Op::kCos}).has_bits_of(last_of({Op::kCos})));
}

TEST_CASE("A wide transposing update changes each element once") {
  constexpr int64_t kRows = 90, kColumns = 333;
  Nest nest({kRows, kColumns});
  const int16_t transposed = nest.load(counting(kInt32, kRows * kColumns), {1, kRows});
  const int16_t old = nest.load(counting(kInt32, kRows * kColumns), {kColumns, 1});
  nest.add(kStore, kInt32, 1, nest.map(Op::kAdd, old, transposed));
  const Data expected(kInt32, kRows * kColumns, [](int64_t i) { return i + i % kColumns * kRows + i / kColumns; });
  CHECK(with_threads(GENERATE(1, 3), [&] { return nest.run(cpu_backend()); }).has_bits_of(expected));
}

TEST_CASE("Dropping code unmaps it, and leaves other code working") {
  const auto adder = [](int term) {
    cpu::ir::Function function(4);
    store(function.address_of(0), function.field(0) + term);
    return std::make_unique<cpu::LinkedCode>(cpu::compile(function.finish(), cpu::Target::host()).value_or(""));
  };
  const auto num_code_mappings = [] {
    std::ifstream maps("/proc/self/maps");
    return std::count(std::istream_iterator<std::string>(maps), {}, "r-xp");
  };
  const auto kept = adder(1000);
  const auto before = num_code_mappings();
  int64_t total = 0;
  for (int term = 1; term <= 10; ++term) (*adder(term))(&total);
  (*kept)(&total);
  CHECK(total == 1055);
  CHECK(num_code_mappings() == before);
}

TEST_CASE("Positions and sums go past 32 bits") {
  Nest nest({40}, 1);
  nest.store(nest.reduce(Reducer::kSum, nest.position({int64_t{1} << 33})), {0});
  CHECK(nest.run(backend_with(GENERATE(0, 8, 16))).at<int64_t>(0) == int64_t{780} << 33);
}

TEST_CASE("A float32 sum goes on counting past 2 to the 24") {
  Nest nest({1 << 25}, 1);
  nest.store(nest.reduce(Reducer::kSum, nest.load(Data::of<float>({1}), {0})), {0});
  CHECK(nest.run(cpu_backend()).at<float>(0) == 33554432);
}

TEST_CASE("Sums have the same bits on any number of threads") {
  const auto [rows, columns] = GENERATE(std::pair(3, 100'003), std::pair(3001, 101), std::pair(70, 4099));
  const Data data(kFloat64, int64_t{rows} * columns, [](int64_t i) { return std::sin(i); });
  for (const DimSet reduced : {0b01, 0b10, 0b11}) {
    const auto sum = [nest = sum_of(data, rows, columns, reduced)] { return nest.run(cpu_backend()); };
    const Data serial = with_threads(1, sum);
    for (const int threads : {2, 3, 16}) CHECK(with_threads(threads, sum).has_bits_of(serial));
  }
}

TEST_CASE("New extents generate no code, even when they make a sum go in pieces") {
  const auto sum = [](int64_t rows, int64_t columns) {
    return sum_of(counting(kFloat64, rows * columns), rows, columns, 0b01).run(cpu_backend())[0];
  };
  CHECK(sum(2, 3) == 3);
  const int64_t before = cache::stats().kernels_compiled;
  CHECK(sum(5, 40) == 400);
  CHECK(sum(2000, 100) == 199'900'000);
  CHECK(cache::stats().kernels_compiled == before);
}

TEST_CASE("A prepared kernel runs from several threads, on other buffers each time") {
  const auto kernel = cpu_backend().prepare(sum_of(Data(kInt64, 0), 300, 400, 0b11).nest);
  std::vector<int64_t> sums(4);
  std::vector<std::thread> threads;
  for (int64_t t = 0; t < 4; ++t) {
    threads.emplace_back([&, t] {
      const Data input(kInt64, 120'000, [&](int64_t) { return t; });
      kernel->run({input.buffer(), Buffer{&sums[t], 1}});
    });
  }
  for (std::thread& thread : threads) thread.join();
  CHECK(sums == std::vector<int64_t>{0, 120'000, 240'000, 360'000});
}

TEST_CASE("A nest runs on each row of a table, whatever extent it came with") {
  Nest nest({GENERATE(0, 1, 5)}, 1);
  nest.store(nest.reduce(Reducer::kSum, nest.load(Data(kInt64, 0), {1})), {0});
  const Data terms = counting(kInt64, 40), first(kInt64, 1), second(kInt64, 1);
  const std::vector<int64_t> lengths{40, 3};
  const std::vector<Buffer> table{terms.buffer(), first.buffer(), terms.buffer(), second.buffer()};
  backend_with(GENERATE(0, 8, 16)).run_each(nest.nest, lengths, table);
  CHECK(first[0] == 780);
  CHECK(second[0] == 3);
}

TEST_CASE("A forked child runs old code and generates new") {
  const Nest sum = sum_of(counting(kInt64, 1 << 20), 1 << 10, 1 << 10, 0b11);
  const long double expected = with_threads(2, [&] { return sum.run(cpu_backend())[0]; });
  const pid_t child = fork();
  if (child == 0) {
    Nest fresh({2});
    fresh.store(fresh.map(Op::kNeg, fresh.map(Op::kNot, fresh.load(counting(kInt32, 2), {1}))), {1});
    _exit(sum.run(cpu_backend())[0] == expected && fresh.run(cpu_backend())[1] == 2 ? 0 : 1);
  }
  CHECK(status_of(child) == 0);
}

bool is_right(Op op, float expected) {
  Nest nest({2});
  nest.store(nest.map(op, nest.map(Op::kNeg, nest.map(Op::kCeil, nest.load(counting(kFloat32, 2), {1})))), {1});
  return nest.run(cpu_backend())[1] == expected;
}

// The handler is registered before any code is generated, and so runs after LLVM's statics have been destroyed.
bool checks_at_exit = false;
const int kRegistered = std::atexit([] {
  if (checks_at_exit) _exit(!cpu::compile({}, cpu::Target::host()) && is_right(Op::kAbs, 1) ? 0 : 1);
});

TEST_CASE("New ops still run in destructors at exit") {
  REQUIRE(kRegistered == 0);
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    checks_at_exit = cpu::load_generator().empty();
    if (!is_right(Op::kFloor, -1)) _exit(2);
    std::exit(3);
  }
  CHECK(status_of(child) == 0);
}

TEST_CASE("The reference refuses nests that break the rules") {
  Nest nest({3}, 1);
  SECTION("an access past the buffer") { nest.store(nest.load(counting(kInt32, 2), {1}), {1}); }
  SECTION("a row's store of an inner value") { nest.store(nest.load(counting(kInt32, 3), {1}), {0}); }
  SECTION("operands of two dtypes") { nest.map(Op::kAdd, nest.load(counting(kInt32, 3), {1}), nest.constant(1)); }
  CHECK_THROWS_AS(nest.run(reference_backend()), InternalError);
}

}  // namespace
}  // namespace astern::kernels::test
