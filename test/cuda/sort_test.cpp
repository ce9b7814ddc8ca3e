#include "test/cuda/calls.h"

namespace astern::kernels::test {
namespace {

Layout layout_of(const Sort& sort) {
  Dims sizes = sort.batch;
  sizes.push_back(sort.length);
  return {sizes, sort.strides};
}

template <class Fill>
bool matches_reference(const Sort& sort, const Fill& fill) {
  const int64_t size = checked_numel(sort.batch, "") * sort.count;
  return Call{sort, {Data(sort.dtype, layout_of(sort).span(), fill), rubbish(kInt64, size)}}.matches_reference();
}

int64_t scrambled(int64_t i) { return i * 2654435761 % 1009 - 500; }

TEST_CASE("A GPU sorts a line of any length, and keeps ties in order") {
  const int64_t length = GENERATE(0, 1, 2, 3, 8, 9, 100, 2047, 2048, 2049, 4096, 4097, 6145, 20011);
  const Dtype dtype = GENERATE(kInt32, kInt64);
  CAPTURE(length, dtype);
  CHECK(matches_reference({dtype, {}, length, length, {1}, dtype == kInt32}, scrambled));
}

TEST_CASE("A GPU merges runs that do not interleave") {
  const int64_t slope = GENERATE(-1, 0, 1);
  CHECK(matches_reference({kInt64, {}, 9000, 9000, {1}}, [&](int64_t i) { return slope * i; }));
}

TEST_CASE("A GPU finds the first few of a sorted line") {
  const int64_t count = GENERATE(0, 1, 5, 2048, 2049, 5000, 10299);
  CAPTURE(count);
  CHECK(matches_reference({kInt32, {2}, 10300, count, {1, 2}, true}, scrambled));
}

TEST_CASE("A GPU sorts NaN above all, both zeros alike, and the extremes of each dtype") {
  const Dtype dtype = GENERATE(kBool, kUInt8, kInt8, kInt32, kInt64, kFloat32, kFloat64);
  const bool descending = GENERATE(false, true);
  CAPTURE(dtype, descending);
  visit_dtype(dtype, [&]<class T>(T) {
    using Limits = std::numeric_limits<T>;
    std::vector<T> values{Limits::lowest(), Limits::max(), Limits::min(), 0, 1, static_cast<T>(-1)};
    if constexpr (std::is_floating_point_v<T>) {
      for (const T x : {T{0}, Limits::infinity(), Limits::quiet_NaN(), Limits::denorm_min()}) {
        values.insert(values.end(), {x, -x});
      }
    }
    const auto fill = [&](int64_t i) -> T { return values[(scrambled(i) + 500) % values.size()]; };
    for (const int64_t length : {37, 2100})
      CHECK(matches_reference({dtype, {2}, length, length, {length, 1}, descending}, fill));
  });
}

TEST_CASE("A GPU sorts many lines, however they are stored") {
  Dice dice(1);
  for (int round = 0; round < 60; ++round) {
    Sort sort{
        dice.one_of({kInt64, kFloat32}), {}, dice.one_of({1, 2, 3, 4, 7, 16, 33, 300, 2500}), 0, {}, round % 2 == 0};
    for (int64_t room = 12000 / sort.length; room > 1 && dice.between(0, 3) > 0; room /= sort.batch.back()) {
      sort.batch.push_back(dice.between(1, std::min<int64_t>(room, 40)));
    }
    sort.count = dice.one_of({sort.length, dice.between(1, sort.length)});
    sort.strides = dice.strides_for(layout_of(sort).sizes);
    CAPTURE(round, to_text(layout_of(sort).sizes), to_text(sort.strides), sort.count);
    CHECK(matches_reference(sort, scrambled));
  }
  CHECK(matches_reference({kInt64, {3, 0}, 5, 5, {5, 5, 1}}, scrambled));
}

}  // namespace
}  // namespace astern::kernels::test
