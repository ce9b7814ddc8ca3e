#include "test/cuda/calls.h"

namespace astern::kernels::test {
namespace {

using enum Reducer;

Scan contiguous(Dtype dtype, Reducer reducer, const Dims& extents, int64_t dim, bool reversed = false) {
  return {dtype, reducer, extents, dim, reversed, Layout::contiguous(extents).strides, {}};
}

Layout links_of(const Scan& scan) {
  Layout layout{scan.extents, scan.link_strides};
  --layout.sizes[scan.dim];
  return layout;
}

/// Every total is exact in any order. Extremes drift, so that the running one keeps changing.
Call call_for(const Scan& scan) {
  const auto term = [&](int64_t i) -> int64_t {
    const int64_t mixed = i * 2654435761 % 1009;
    if (scan.reducer == kSum) return mixed - 500;
    if (scan.reducer == kProd) return (mixed % 3 == 0 ? -1 : 1) * (scan.dtype == kInt64 ? 3 : mixed < 2 ? 2 : 1);
    return mixed + ((scan.reducer == kMax) != scan.reversed ? i : -i);
  };
  Call call{scan, {Data(scan.dtype, Layout{scan.extents, scan.strides}.span(), term)}};
  if (!scan.link_strides.empty()) {
    call.data.emplace_back(scan.dtype, links_of(scan).span(), [](int64_t i) {
      return i * 5 % 17 == 0 ? 0 : i % 3 == 0 ? -2 : 1;
    });
  }
  call.data.push_back(rubbish(scan.dtype, checked_numel(scan.extents, "")));
  return call;
}

/// The values lie `gap` apart, among copies of `filler`.
Call spread(Reducer reducer, const std::vector<double>& values, double filler, int64_t gap) {
  const int64_t length = std::ssize(values) * gap;
  const Data terms(kFloat64, length, [&](int64_t i) { return i % gap == 0 ? values[i / gap] : filler; });
  return {contiguous(kFloat64, reducer, {length}, 0), {terms, rubbish(kFloat64, length)}};
}

TEST_CASE("A GPU scans with every reducer, in every dtype and both ways") {
  const Dtype dtype = GENERATE(kInt64, kFloat32, kFloat64);
  const Reducer reducer = GENERATE(kSum, kProd, kMax, kMin);
  CAPTURE(dtype, name(reducer));
  CHECK(call_for(contiguous(dtype, reducer, {9001}, 0)).matches_reference());
  CHECK(call_for(contiguous(dtype, reducer, {300, 33}, 0, true)).matches_reference());
}

TEST_CASE("A GPU scans across the edges of tiles and pieces") {
  const auto [extents, dim] = GENERATE(table<Dims, int>({{{0, 3}, 1},
                                                         {{1}, 0},
                                                         {{2048}, 0},
                                                         {{2049}, 0},
                                                         {{3, 6144}, 1},
                                                         {{3, 6145}, 1},
                                                         {{700, 3}, 1},
                                                         {{3, 700}, 0},
                                                         {{5, 2100, 3}, 1},
                                                         {{16500, 17}, 0}}));
  CAPTURE(to_text(extents), dim);
  CHECK(call_for(contiguous(kInt64, kSum, extents, dim, extents.size() == 2)).matches_reference());
}

TEST_CASE("A GPU scans any dimension of any layout, with links and without") {
  Dice dice(2);
  for (int round = 0; round < 80; ++round) {
    const bool has_links = round % 2 == 0;
    Dims extents{dice.one_of({1, 2, 5, 8, 9, 70, 400, 2500})};
    for (int64_t room = 12000 / extents[0]; room > 1 && dice.between(0, 3) > 0; room /= extents.back()) {
      extents.push_back(dice.between(1, std::min<int64_t>(room, 50)));
    }
    const int64_t dim = dice.between(0, std::ssize(extents) - 1);
    std::swap(extents[0], extents[dim]);
    Scan scan{dice.one_of({kInt64, kFloat32, kFloat64}),
              has_links ? kSum : dice.one_of({kSum, kMax}),
              extents,
              dim,
              dice.one_of({false, true}),
              dice.strides_for(extents),
              has_links ? dice.strides_for(extents) : Dims()};
    CAPTURE(round, to_text(extents), dim, to_text(scan.strides), to_text(scan.link_strides));
    CHECK(call_for(scan).matches_reference());
  }
  Scan many = contiguous(kFloat32, kSum, {1100, 20}, 1);
  many.link_strides = many.strides;
  CHECK(call_for(many).matches_reference());
}

TEST_CASE("A GPU adds float32 up in float64") {
  const Data terms(kFloat32, 9000, [](int64_t i) { return i == 0 ? 1 << 30 : i == 8000 ? -(1 << 30) : 1; });
  CHECK(Call{contiguous(kFloat32, kSum, {9000}, 0), {terms, rubbish(kFloat32, 9000)}}.matches_reference());
}

TEST_CASE("A GPU's scans treat NaN, infinities and signed zeros as serial ones do") {
  const int64_t gap = GENERATE(1, 5, 1500);
  CAPTURE(gap);
  CHECK(spread(kSum, {-0.0, -0.0, 1, INFINITY, -INFINITY, 1}, -0.0, gap).matches_reference());
  CHECK(spread(kProd, {0x1p-1074, -0x1p1000, -INFINITY, -2, 0, 1}, 1, gap).matches_reference());
  CHECK(spread(kMax, {-INFINITY, -0.0, 0.0, 1, NAN, 2}, -INFINITY, gap).matches_reference());
  CHECK(spread(kMin, {INFINITY, 0.0, -0.0, -1, NAN, -2}, INFINITY, gap).matches_reference());
}

TEST_CASE("A GPU's scans overflow only where serial ones do") {
  const int64_t gap = GENERATE(1, 3, 700);
  CAPTURE(gap);
  std::vector<double> factors(12, 0x1p150);
  factors[0] = 0x1p-1000;
  CHECK(spread(kProd, factors, 1, gap).matches_reference());
  CHECK(spread(kProd, {0, 1, 1, 1, 1, 1, 1, 1, 1e300, 1e300, 1, 1}, 1e300, gap).matches_reference());

  Call linked = spread(kSum, {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1}, 0, gap);
  std::get<Scan>(linked.work).link_strides = {0};
  linked.data.insert(linked.data.begin() + 1, Data::of<double>({1e300}));
  CHECK(linked.matches_reference());
}

}  // namespace
}  // namespace astern::kernels::test
