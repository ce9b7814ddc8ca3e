#include <bit>
#include <limits>
#include <numbers>
#include <random>

#include "test/kernels/nests.h"

namespace astern::kernels::test {
namespace {

using enum Op;

constexpr std::array kDtypes{kBool, kUInt8, kInt32, kInt64, kFloat32, kFloat64};
constexpr int64_t kLowest = std::numeric_limits<int64_t>::min();

struct Function {
  Op op;
  long double (*exact)(long double);
  double bound;  // As emit_math.h states it.
};
const std::array<Function, 9> kFunctions{{
    {kExp, expl, 1.5},
    {kExpm1, expm1l, 2.5},
    {kLog, logl, 1.5},
    {kLog1p, log1pl, 2},
    {kSin, sinl, 2},
    {kCos, cosl, 2},
    {kTanh, tanhl, 3},
    {kSigmoid, [](long double x) { return 1 / (1 + expl(-x)); }, 3},
    {kErf, erfl, 1.5},
}};

template <class T>
std::vector<T> special_values() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> values{Limits::lowest(), Limits::max()};
  for (const int x : {0, 1, -1, 2, 7, 8, -9, 31, 32, 63, 64, 300}) values.push_back(static_cast<T>(x));
  if constexpr (std::is_floating_point_v<T>) {
    values.insert(values.end(), {-0.0, 0.5, -1.5, 2.5, T(0.1), 0x1p31, 0x1p63, -0x1p40, Limits::infinity(),
                                 -Limits::infinity(), Limits::quiet_NaN(), Limits::denorm_min(), -Limits::min()});
  }
  return values;
}

/// Every combination of special values, as one list for each operand.
std::vector<Data> operands_for(Op op, Dtype dtype) {
  return dispatch(dtype, [&]<class T>(T) {
    const std::vector<T> values = special_values<T>();
    const auto count = static_cast<int64_t>(values.size());
    std::vector<Data> operands;
    for (int i = 0; i < info(op).arity; ++i) {
      const auto value = [&](int64_t at) -> T {
        const T x = values[at / static_cast<int64_t>(std::pow(count, i)) % count];
        return i == 1 && can_fault(op, dtype) && x == T(0) ? T(1) : x;
      };
      operands.emplace_back(op == kWhere && i == 0 ? kBool : dtype, std::pow(count, info(op).arity), value);
    }
    return operands;
  });
}

/// Infinite if the two differ in kind or sign.
double ulps_between(long double actual, long double exact, Dtype dtype) {
  const long double rounded = dtype == kFloat32 ? static_cast<float>(exact) : static_cast<double>(exact);
  if (std::isnan(actual) || std::isnan(exact)) return std::isnan(actual) == std::isnan(exact) ? 0 : INFINITY;
  if (std::signbit(actual) != std::signbit(exact)) return INFINITY;
  if (std::isinf(rounded) || exact == 0) return actual == rounded ? 0 : INFINITY;
  const int last_place =
      dtype == kFloat32 ? std::max(std::ilogb(exact), -126) - 23 : std::max(std::ilogb(exact), -1022) - 52;
  return static_cast<double>(std::ldexp(std::abs(actual - exact), -last_place));
}

/// The first position at which they differ, counting the sign of zero but not the kind of NaN; -1 if there is none.
int64_t first_difference(const Data& a, const Data& b) {
  for (int64_t i = 0; i < a.size(); ++i) {
    if (std::isnan(a[i]) ? !std::isnan(b[i]) : a[i] != b[i] || std::signbit(a[i]) != std::signbit(b[i])) return i;
  }
  return -1;
}

/// Special values, any bit patterns, and many from where the functions change method or are hardest.
template <class T>
Data samples(int count) {
  using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  std::mt19937_64 random(1);
  const auto within = [&](double limit) { return std::uniform_real_distribution(-limit, limit)(random); };
  std::vector<T> values = special_values<T>();
  for (int i = 0; i < count; ++i) {
    values.push_back(std::bit_cast<T>(static_cast<Bits>(random())));
    for (const double limit : {0.5, 2.0, 7.0, 110.0, 750.0}) values.push_back(static_cast<T>(within(limit)));
    values.push_back(static_cast<T>(std::round(within(std::exp2(i % 32))) * std::numbers::pi_v<long double> / 2));
    values.push_back(static_cast<T>(i % 3 - 1 + within(std::exp2(-(i % 59)))));
  }
  return Data::of(values);
}

TEST_CASE("Generated code gives exactly the reference's result for each exact op and dtype") {
  const int lanes = GENERATE(4, 8, 16);
  for (int number = 0; number < kNumOps; ++number) {
    const auto op = static_cast<Op>(number);
    if (std::ranges::count(kFunctions, op, &Function::op) > 0 || op == kCheckIndex || op == kWrapIndex) continue;
    for (const Dtype dtype : kDtypes) {
      if (!accepts(op, dtype)) continue;
      CAPTURE(lanes, info(op).name, dtype);
      const std::vector<Data> operands = operands_for(op, dtype);
      CHECK(first_difference(map_all(backend_with(lanes), op, operands), map_all(reference_backend(), op, operands)) ==
            -1);
    }
  }
}

TEST_CASE("Generated code converts between all dtypes as the reference does") {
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

TEST_CASE("Integer ops are defined where C leaves them undefined") {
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

TEST_CASE("A fault names the first bad value") {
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

TEST_CASE("Each inlined function stays within its stated error") {
  const Data input = GENERATE(samples<float>(20'000), samples<double>(20'000));
  for (const Function& function : kFunctions) {
    const Data output = map_all(cpu_backend(), function.op, {input});
    double worst = 0;
    long double worst_input = 0;
    for (int64_t i = 0; i < input.size(); ++i) {
      const double error = ulps_between(output[i], function.exact(input[i]), input.dtype());
      if (error > worst) std::tie(worst, worst_input) = std::pair(error, input[i]);
    }
    CAPTURE(info(function.op).name, input.dtype(), worst_input);
    CHECK(worst <= function.bound);
  }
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

TEST_CASE("An inlined function gives the same bits on a scalar and in vectors of any width") {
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
