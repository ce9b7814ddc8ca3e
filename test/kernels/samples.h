// Hard operands for the primitives, and ways to compare what back ends make of them.
#pragma once

#include <algorithm>
#include <bit>
#include <limits>
#include <numbers>
#include <numeric>
#include <random>

#include "test/kernels/nests.h"

namespace astern::kernels::test {

inline constexpr std::array kDtypes{kBool, kUInt8, kInt32, kInt64, kFloat32, kFloat64};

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
inline std::vector<Data> operands_for(Op op, Dtype dtype) {
  return visit_dtype(dtype, [&]<class T>(T) {
    const std::vector<T> values = special_values<T>();
    const auto count = static_cast<int64_t>(values.size());
    std::vector<Data> operands;
    for (int i = 0; i < info(op).arity; ++i) {
      const auto value = [&](int64_t at) -> T {
        const T x = values[at / static_cast<int64_t>(std::pow(count, i)) % count];
        return i == 1 && can_fault(op, dtype) && x == T(0) ? T(1) : x;
      };
      operands.emplace_back(op == Op::kWhere && i == 0 ? kBool : dtype, std::pow(count, info(op).arity), value);
    }
    return operands;
  });
}

/// Infinite if the two differ in kind or sign.
inline double ulps_between(long double actual, long double exact, Dtype dtype) {
  const long double rounded = dtype == kFloat32 ? static_cast<float>(exact) : static_cast<double>(exact);
  if (std::isnan(actual) || std::isnan(exact)) return std::isnan(actual) == std::isnan(exact) ? 0 : INFINITY;
  if (std::signbit(actual) != std::signbit(exact)) return INFINITY;
  if (std::isinf(rounded) || exact == 0) return actual == rounded ? 0 : INFINITY;
  const int last_place =
      dtype == kFloat32 ? std::max(std::ilogb(exact), -126) - 23 : std::max(std::ilogb(exact), -1022) - 52;
  return static_cast<double>(std::ldexp(std::abs(actual - exact), -last_place));
}

/// The first position at which they differ, counting the sign of zero but not the kind of NaN; -1 if there is none.
inline int64_t first_difference(const Data& a, const Data& b) {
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

inline Data shuffled(const Data& data) {
  std::vector<int64_t> order(data.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, std::mt19937_64(2));
  return {data.dtype(), data.size(), [&](int64_t i) { return data[order[i]]; }};
}

}  // namespace astern::kernels::test
