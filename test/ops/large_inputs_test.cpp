// Ops on inputs that are large enough for their quicker methods, against plain loops.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>

#include "test/support/backends.h"
#include "test/support/op_table.h"

namespace astern::test {
namespace {

namespace F = nn::functional;

Tensor stable_order(const Tensor& line, bool descending) {
  const std::vector<double> values = elements_of(line);
  std::vector<int64_t> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int64_t at) { return std::pair(descending ? -values[at] : values[at], at); });
  return tensor(order);
}

TEST_CASE("long lines sort stably, even where keys differ only in their last bits") {
  manual_seed(1);
  const int64_t length = GENERATE(31, 32, 1000, 70'001);
  const bool descending = GENERATE(false, true);
  const Tensor close = 1 + randint(50, {length}, kFloat64) * 0x1p-52;
  close[3].fill_(-1e300);
  for (const Tensor& x : {randn({length}), randn({length}, kFloat64), close, randint(-9, 9, {length}) * (1L << 49),
                          randint(3, {length, 2}, kUInt8).select(1, 1)}) {
    CAPTURE(length, descending, x.scalar_type());
    const Tensor order = stable_order(x, descending);
    const auto [values, indices] = x.sort(0, descending);
    CHECK_SAME(indices, order);
    CHECK_SAME(values, x.index_select(0, order));
    for (const int64_t count : {int64_t{1}, length / 64, length / 2})
      CHECK_SAME(std::get<1>(x.topk(count, 0, descending)), order.narrow(0, 0, count));
  }
}

TEST_CASE("erfinv in float32 is within four units of the last place, up to its poles") {
  const Tensor near_pole = 1 - arange(1, 20'000) * 0x1p-24;
  const Tensor y = cat({linspace(-1, 1, 100'002).slice(0, 1, -1), near_pole, -near_pole, exp(-arange(1., 80.))});
  CHECK((y.erfinv() / y.to(kFloat64).erfinv() - 1).abs().max().item<double>() <= 4 * 0x1p-23);
  CHECK_SAME(tensor({-1.F, 1.F, 0.F, 1.5F}).erfinv(), tensor({-INFINITY, INFINITY, 0.F, NAN}));
}

TEST_CASE("erfinv in float64 is within four units of the last place, up to its poles") {
  const Tensor y = cat({linspace(0, 1, 20'002, kFloat64).slice(0, 1, -1), 1 - exp2(-arange(8, 213, kFloat64) / 4)});
  const std::vector<double> given = elements_of(y), found = elements_of(y.erfinv());
  long double worst = 0;
  for (size_t i = 0; i < given.size(); ++i) {
    const long double x = found[i], slope = 2 * std::numbers::inv_sqrtpi * std::exp(-x * x);
    const long double excess = given[i] < 0.5 ? std::erf(x) - given[i] : (1 - given[i]) - std::erfc(x);
    worst = std::max(worst, std::abs(excess / slope / x));
  }
  CHECK(worst <= 4 * 0x1p-52);
}

TEST_CASE("elements that lie a few apart are read and written without touching those between") {
  const Dtype dtype = GENERATE(kFloat32, kFloat64, kUInt8);
  const int64_t spacing = GENERATE(2, 3, 4, 5), length = GENERATE(5, 64, 67);
  const Tensor x = arange(length * spacing).remainder(50).view({length, spacing}).to(dtype), changed = x.clone();
  const Tensor last = (arange(1, length + 1) * spacing - 1).remainder(50).to(dtype);
  CHECK_SAME(x.select(1, -1) + 1, last + 1);
  changed.select(1, -1).copy_(last * 2);
  CHECK_SAME(changed, where(arange(spacing) == spacing - 1, x * 2, x));
}

TEST_CASE("a long line's median is its middle element, or its first NaN") {
  manual_seed(1);
  const Tensor x = randperm(100'001).to(kFloat64);
  CHECK(x.median().item<double>() == 50'000);
  x[70'000].fill_(NAN);
  x[90'000].fill_(NAN);
  CHECK(std::get<1>(x.median(0)).item<int64_t>() == 70'000);
}

TEST_CASE("scans of many lines agree along each dimension") {
  const Tensor x = counting({7, 35, 70}).remainder(11);
  const int64_t dim = GENERATE(0, 1, 2);
  const Tensor sums = x.cumsum(dim);
  for (int64_t i = 0; i < x.size(dim); ++i) CHECK_SAME(sums.select(dim, i), x.narrow(dim, 0, i + 1).sum(dim));
}

TEST_CASE("gathers and scatters are right whether their indices are near each other or not") {
  manual_seed(1);
  const Dtype dtype = GENERATE(kFloat32, kFloat64, kInt32, kUInt8);
  constexpr int64_t kWidth = 203;
  const Tensor up = arange(kWidth), x = (up + 1).to(dtype);
  for (const Tensor& index : {up, kWidth - 1 - up, up.floor_divide(3), (up * 2).clamp_max(kWidth - 1), up.roll(21),
                              (up + randint(-9, 9, {kWidth})).clamp(0, kWidth - 1), randperm(kWidth)}) {
    CHECK_SAME(x.gather(0, index), (index + 1).to(dtype));
    std::vector<double> sums(kWidth), last(kWidth);
    for (int64_t i = 0; const double place : elements_of(index)) {
      sums[static_cast<size_t>(place)] += 1;
      last[static_cast<size_t>(place)] = static_cast<double>(++i);
    }
    CHECK_SAME(zeros_like(x).scatter_add(0, index, ones_like(x)), tensor(sums).to(dtype));
    CHECK_SAME(zeros_like(x).scatter(0, index, x), tensor(last).to(dtype));
  }
}

TEST_CASE("a gather leaves alone the unreadable gaps between a user's rows") {
  const int64_t page = sysconf(_SC_PAGESIZE);
  auto* pages = static_cast<char*>(mmap(nullptr, 3 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  REQUIRE(mprotect(pages + page, page, PROT_NONE) == 0);
  const Tensor x = from_blob(pages + page - 160, {2, 40}, {page / 4 + 40, 1}, [=](void*) { munmap(pages, 3 * page); });
  x.copy_(arange(80).view({2, 40}));
  CHECK_SAME(x.flip({0, 1}), (79 - arange(80.)).view({2, 40}));
}

TEST_CASE("a zero factor gives the others no gradient, even if their product overflows") {
  const Tensor factors = tensor({0.F, 1e30F, 1e30F, 1e30F}).requires_grad_();
  ones({1}).scatter_reduce(0, zeros({4}, kInt64), factors, "prod").backward();
  CHECK_SAME(factors.grad(), tensor({INFINITY, 0.F, 0.F, 0.F}));
}

TEST_CASE("a transposing copy is right at the edges of its tiles") {
  const Dtype dtype = GENERATE(kFloat32, kFloat64, kInt32, kInt64);
  const int64_t rows = GENERATE(7, 8, 67, 515), columns = GENERATE(9, 16, 301);
  const Tensor x = counting({3, rows, columns + 2}).to(dtype).narrow(2, 1, columns);
  for (const Tensor& view : {x.transpose(1, 2), x.permute({2, 0, 1}), x.permute({2, 1, 0})}) {
    const Tensor expected = arange(view.size(0)).view({-1, 1, 1}) * view.stride(0) +
                            arange(view.size(1)).view({-1, 1}) * view.stride(1) + arange(view.size(2)) * view.stride(2);
    CHECK_SAME(view.contiguous(), (expected + x[0][0][0]).to(dtype));
  }
}

TEST_CASE("a batch of tiny products is right for every shape and layout") {
  const int64_t m = GENERATE(1, 3, 4), n = GENERATE(1, 2, 4), k = GENERATE(1, 2, 3, 4);
  const Tensor a = counting({2, 1100, k, m}).remainder(7).transpose(2, 3), b = counting({1100, k, n}).remainder(5);
  const Tensor expected = (a.unsqueeze(-1) * b.unsqueeze(-3)).sum(-2);
  CHECK_SAME(a.matmul(b), expected);
  CHECK_SAME(a[1].to(kFloat32).bmm(b.to(kFloat32)), expected[1].to(kFloat32));
}

TEST_CASE("nonzero lists every position in order, however few are set") {
  manual_seed(1);
  const Tensor flags = rand({5, 33, 47}) < GENERATE(0., 0.001, 0.5, 1.);
  std::vector<int64_t> expected;
  for (int64_t i = 0; const double flag : elements_of(flags)) {
    if (flag != 0) expected.insert(expected.end(), {i / (33L * 47), i / 47 % 33, i % 47});
    ++i;
  }
  CHECK_SAME(flags.nonzero(), tensor(expected, kInt64).view({std::ssize(expected) / 3, 3}));
}

TEST_CASE("any byte but 0 is true in a borrowed mask") {
  std::array<uint8_t, 4> bytes{0, 255, 0, 2};
  CHECK_SAME(arange(4).masked_select(from_blob(bytes.data(), {4}, kBool)), tensor({1, 3}));
}

TEST_CASE("resizing, padding and pooling give channels-last images the values and gradients of plain ones") {
  const std::vector<Tensor (*)(In)> functions{
      [](In x) { return F::interpolate(x, F::InterpolateFuncOptions().size(std::vector<int64_t>{31, 9})); },
      [](In x) {
        return F::interpolate(x, F::InterpolateFuncOptions().size(std::vector<int64_t>{7, 40}).mode(kBilinear));
      },
      [](In x) { return F::pad(x, F::PadFuncOptions({2, 3, 1, 4}).mode(kReflect)); },
      [](In x) { return F::adaptive_avg_pool2d(x, F::AdaptiveAvgPool2dFuncOptions({5, 4})); },
      [](In x) { return F::avg_pool2d(x, F::AvgPool2dFuncOptions(3).stride(2).padding(1)); },
      [](In x) { return max_pool2d(x, 3, 2, 1); },
      [](In x) { return max_pool2d(x, 2); },
      [](In x) { return max_pool2d(x, 6); },
      [](In x) { return pixel_shuffle(x, 2); },
      [](In x) { return pixel_unshuffle(x.narrow(2, 0, 12), 2); },
  };
  on_every_backend([&] {
    for (const auto function : functions) {
      const auto run = [&](MemoryFormat format) {
        const Tensor x = spread({2, 20, 13, 18}).contiguous(format).requires_grad_(), y = function(x);
        CHECK(y.is_contiguous(format));
        return std::pair(y, autograd::grad({y.square().sum()}, {x})[0]);
      };
      const auto [y, grad] = run(MemoryFormat::ChannelsLast);
      const auto [plain_y, plain_grad] = run(MemoryFormat::Contiguous);
      CHECK_SAME(y, plain_y, 1e-12);
      CHECK_SAME(grad, plain_grad, 1e-12);
    }
  });
}

TEST_CASE("group norm of groups too large for the cache is the formula, far from zero too") {
  const Tensor x = (spread({2, 6, 111, 113}) + 1000).requires_grad_(), weights = spread(x.sizes(), -1, 1, 1);
  const Tensor groups = x.view({2, 2, -1});
  const Tensor expected =
      ((groups - groups.mean(2, true)) / (groups.var(2, false, true) + 1e-5).sqrt()).view(x.sizes());
  const Tensor y = group_norm(x, 2);
  CHECK_SAME(y, expected, 1e-10);
  CHECK_SAME(autograd::grad({y}, {x}, {weights})[0], autograd::grad({expected}, {x}, {weights})[0], 1e-10);
}

}  // namespace
}  // namespace astern::test
