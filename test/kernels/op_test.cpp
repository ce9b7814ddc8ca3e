#include "test/kernels/functions.h"
#include "test/kernels/samples.h"

namespace astern::kernels::test {
namespace {

using enum Op;

constexpr int64_t kLowest = std::numeric_limits<int64_t>::min();

TEST_CASE("Generated code gives exactly the reference's result for each exact op and dtype", "[code]") {
  const int lanes = GENERATE(4, 8, 16);
  for (int number = 0; number < kNumOps; ++number) {
    const auto op = static_cast<Op>(number);
    if (std::ranges::count(kFunctions, op, &Function::op) +
            std::ranges::count(kBinaryFunctions, op, &BinaryFunction::op) >
        0)
      continue;
    if (op == kCheckIndex || op == kWrapIndex) continue;
    for (const Dtype dtype : kDtypes) {
      if (!accepts(op, dtype)) continue;
      CAPTURE(lanes, info(op).name, dtype);
      const std::vector<Data> operands = operands_for(op, dtype);
      CHECK(first_difference(map_all(backend_with(lanes), op, operands), map_all(reference_backend(), op, operands)) ==
            -1);
    }
  }
}

TEST_CASE("Remainders and integer quotients are exact for operands of every size", "[code]") {
  Backend& backend = backend_with(GENERATE(4, 8, 16));
  std::mt19937_64 random(1);
  const auto check = [&](Op op, const Data& a, const Data& b) {
    CAPTURE(info(op).name, a.dtype());
    CHECK(first_difference(map_all(backend, op, {a, b}), map_all(reference_backend(), op, {a, b})) == -1);
  };
  for (const Data& a : {samples<float>(2000), samples<double>(2000)}) {
    check(kRem, a, shuffled(a));
    // Next to a multiple, the rounded quotient is one too many.
    check(kRem, Data(a.dtype(), a.size(), [&](int64_t i) { return a[i] * (i % 1000); }), a);
  }
  for (const int bits : {8, 31, 52, 53, 54, 63}) {
    const auto draw = [&](int most) { return static_cast<int64_t>(random()) >> (63 - most); };
    const Data b(kInt64, 4000, [&](int64_t i) { return draw(1 + static_cast<int>(i) % bits) | 1; });
    const Data a(kInt64, 4000, [&](int64_t i) {
      const int64_t any = draw(bits);
      return i % 2 == 0 || bits == 63 ? any : any / b.at<int64_t>(i) * b.at<int64_t>(i) - i % 3;
    });
    for (const Op op : {kDiv, kRem}) check(op, a, b);
  }
}

TEST_CASE("Generated code converts between all dtypes as the reference does", "[code]") {
  const int lanes = GENERATE(4, 8, 16);
  for (const Dtype from : kDtypes) {
    const Data input = operands_for(kCopy, from)[0];
    Nest nest({input.size()});
    const int16_t x = nest.load(input, {1});
    for (const Dtype to : kDtypes) nest.store(nest.convert(x, to), {1});
    const std::vector<Data> actual = nest.run_for_all(backend_with(lanes)),
                            expected = nest.run_for_all(reference_backend());
    for (size_t i = 0; i < actual.size(); ++i) {
      CAPTURE(lanes, from, actual[i].dtype());
      CHECK(first_difference(actual[i], expected[i]) == -1);
    }
  }
}

TEST_CASE("Integer ops are defined where C leaves them undefined", "[code]") {
  Backend& backend = backend_with(GENERATE(0, 16));
  const auto result = [&](Op op, int64_t a, int64_t b) {
    return map_all(backend, op, {Data::of<int64_t>({a}), Data::of<int64_t>({b})}).at<int64_t>(0);
  };
  CHECK(result(kDiv, kLowest, -1) == kLowest);
  CHECK(result(kRem, kLowest, -1) == 0);
  CHECK(result(kDiv, -7, 2) == -3);
  CHECK(result(kRem, -7, 2) == -1);
  CHECK(result(kSub, kLowest, 1) == std::numeric_limits<int64_t>::max());
  CHECK(result(kShiftLeft, 1, 64) == 0);
  CHECK(result(kShiftRight, -8, -1) == -1);
  CHECK(result(kWrapIndex, -5, 5) == 0);
  CHECK(result(kCheckIndex, 4, 5) == 4);
  // The published answer of Philox-4x32-10 for a zero counter and key starts 6627e8d5 e169c58d.
  CHECK(static_cast<uint64_t>(result(kRandomBits, 0, 0)) == 0xe169c58d6627e8d5);
}

TEST_CASE("A fault names the first bad value", "[code]") {
  Backend& backend = backend_with(GENERATE(0, 4, 8, 16));
  const int64_t size = GENERATE(3, 100'000);
  const auto run = [&](Op op, int64_t bad_first, int64_t bad_second) {
    const Data first(kInt64, size, [&](int64_t i) { return i == 0 ? 0 : bad_first + (i - 1) * bad_first; });
    map_all(backend, op, {first, Data(kInt64, size, [&](int64_t i) { return i == 0 ? 1 : bad_second; })});
  };
  CHECK_ERROR(run(kCheckIndex, 7, 5), "index 7 is out of range for a dimension of size 5");
  CHECK_ERROR(run(kCheckIndex, -1, 5), "index -1 is out of range for a dimension of size 5");
  CHECK_ERROR(run(kWrapIndex, -6, 5), "index -6 is out of range for a dimension of size 5");
  CHECK_ERROR(run(kWrapIndex, 0, 0), "index 0 is out of range for a dimension of size 0");
  CHECK_ERROR(run(kDiv, 1, 0), "integer division by zero");
  CHECK_ERROR(run(kRem, 1, 0), "integer division by zero");
}

TEST_CASE("A long chain gives the same bits fused as one op at a time") {
  Backend& backend = backend_with(GENERATE(4, 8, 16));
  Data expected = GENERATE(samples<float>(50), samples<double>(50));
  Nest nest({expected.size()});
  int16_t value = nest.load(expected, {1});
  for (const Op op : {kSin, kExp, kLog1p, kCos, kTanh, kSqrt, kErf}) {
    value = nest.map(op, value);
    expected = map_all(backend, op, {expected});
  }
  nest.store(value, {1});
  CHECK(first_difference(nest.run(backend), expected) == -1);
}

TEST_CASE("An inlined function gives the same bits on a scalar and in vectors of any width", "[code]") {
  const Data input = GENERATE(samples<float>(200), samples<double>(200));
  for (const Function& function : kFunctions) {
    // The input does not move along the inner loop, so the function is computed outside it.
    Nest nest({input.size(), 2});
    nest.store(nest.map(function.op, nest.load(input, {1, 0})), {2, 1});
    const Data pairs = nest.run(cpu_backend());
    const Data scalars(input.dtype(), input.size(), [&](int64_t i) { return pairs[2 * i]; });
    for (const int lanes : {4, 8, 16}) {
      CAPTURE(info(function.op).name, input.dtype(), lanes);
      CHECK(first_difference(map_all(backend_with(lanes), function.op, {input}), scalars) == -1);
    }
  }
}

}  // namespace
}  // namespace astern::kernels::test
