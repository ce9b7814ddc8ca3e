// Making tensors, random ones included, and reading them back.
#include <algorithm>
#include <cmath>
#include <map>
#include <sstream>

#include "test/support/op_table.h"

namespace astern::test {
namespace {

std::string printed(const Tensor& tensor) {
  std::ostringstream out;
  out << tensor;
  return out.str();
}

TEST_CASE("a factory's dtype follows its options, or else its values or its model") {
  CHECK_SAME(zeros({2}), tensor({0.0, 0.0}));
  CHECK_SAME(ones({}, kBool), tensor(true));
  CHECK_SAME(full({2}, 7), tensor({7, 7}));
  CHECK_SAME(scalar_tensor(7), tensor(7.0));
  CHECK_SAME(full_like(tensor({1, 2}), 2.9), tensor({2, 2}));
  CHECK_SAME(ones_like(tensor({1, 2}), kFloat64), reals({1, 1}));
  CHECK_SAME(reals(1).new_full({1}, 3), reals({3}));
  CHECK(tensor(1).dtype() == kInt64);
  CHECK(tensor(1.0).dtype() == kFloat32);
  CHECK(tensor(std::vector<uint8_t>{1}).dtype() == kUInt8);
  CHECK(tensor({{1, 2, 3}, {4, 5, 6}}).sizes() == IntArrayRef{2, 3});
  CHECK(elements_of(tensor({{1, 2}, {3, 4}})) == std::vector<double>{1, 2, 3, 4});
  CHECK(zeros({2, 0, 3}).strides() == IntArrayRef{3, 3, 1});

  const Tensor leaf = arange(3.0, requires_grad());
  CHECK((leaf.requires_grad() && leaf.is_leaf()));
  CHECK_FALSE(zeros_like(leaf).requires_grad());
}

TEST_CASE("sequences stop before their end, and spaced values reach it") {
  constexpr int64_t big = int64_t{1} << 60;
  CHECK_SAME(arange(3), tensor({0, 1, 2}));
  CHECK_SAME(arange(5, 0, -2), tensor({5, 3, 1}));
  CHECK_SAME(arange(1, 2, 0.25), tensor({1.0, 1.25, 1.5, 1.75}));
  CHECK_SAME(arange(big, big + 2), tensor({big, big + 1}));
  CHECK_SAME(arange(3, 3), empty({0}, kInt64));
  CHECK_SAME(arange(0.1, 0.4, 0.2, kFloat64), reals({0.1, 0.1 + 0.2}));
  CHECK_SAME(linspace(0.1, 0.7, 2, kFloat64), reals({0.1, 0.7}));
  CHECK_SAME(linspace(0, 1, 4, kFloat64), reals({0.0, 1.0 / 3, 2.0 / 3, 1.0}), 1e-15);
  CHECK_SAME(linspace(0, 10, 4, kInt64), tensor({0, 3, 6, 10}));
  CHECK_SAME(linspace(2, 5, 1), tensor({2.0}));
  CHECK_SAME(logspace(0, 3, 4, 2), tensor({1.0, 2.0, 4.0, 8.0}));
  CHECK_SAME(eye(2, 3, kInt64), tensor({{1, 0, 0}, {0, 1, 0}}));
}

TEST_CASE("from_blob shares the caller's memory, and gives it back when the last view is gone") {
  std::vector<float> memory{1, 2, 3, 4};
  int deleted = 0;
  Tensor column = from_blob(memory.data(), {2, 2}, {1, 2}, [&](void* /*data*/) { ++deleted; })[0];
  column.mul_(10);
  CHECK(memory == std::vector<float>{10, 2, 30, 4});
  CHECK(deleted == 0);
  column.reset();
  CHECK(deleted == 1);
}

TEST_CASE("elements can be read and written from C++") {
  const Tensor x = counting({2, 3}).t();
  CHECK(x.accessor<double, 2>()[2][1] == 6);
  x.accessor<double, 2>()[1][0] = 2.5;
  CHECK(x.data_ptr<double>()[1] == 2.5);
  CHECK(x[1][0].item<int64_t>() == 2);
  CHECK(x[1][0].is_nonzero());
  CHECK_ERROR(x.item(), "item: needs a tensor of one element, but the shape is [3, 2]");
  CHECK_ERROR(x.data_ptr<float>(), "asked for float32 elements, but the tensor holds float64");
  CHECK_ERROR((x.accessor<double, 1>()), "accessor: asked for 1 dimensions");
  CHECK_ERROR(tensor(300).item<uint8_t>(), "overflow");
}

TEST_CASE("a tensor prints in one notation that suits all its elements") {
  CHECK(printed(Tensor()) == "[ Tensor (undefined) ]");
  CHECK(printed(zeros({3, 0})) == "[ CPUFloatType{3,0} ]");
  CHECK(printed(tensor(1.5)) == "1.5\n[ CPUFloatType{} ]");
  CHECK(printed(tensor({{1, -20}, {3, 4}})) == "  1 -20\n  3   4\n[ CPULongType{2,2} ]");
  CHECK(printed(reals({1.5, -INFINITY, NAN})) == " 1.5000\n   -inf\n    nan\n[ CPUDoubleType{3} ]");
  CHECK(printed(reals({1e-5, 2e-5})) == "1e-05 *\n 1.0000\n 2.0000\n[ CPUDoubleType{2} ]");
  CHECK(printed(reals({1e-5, 20})) == " 1.0000e-05\n 2.0000e+01\n[ CPUDoubleType{2} ]");
  CHECK_CONTAINS(printed(arange(4).view({2, 2, 1, 1})),
                 "(1,1,.,.) = \n  0\n\n(2,1,.,.) = \n  2\n\n(1,2,.,.) = \n  1\n");
  CHECK_CONTAINS(printed(arange(21).view({1, 21})), "\nColumns 21 to 21\n 20\n");
}

TEST_CASE("factories refuse what makes no tensor") {
  CHECK_ERROR(zeros({2, -1}), "zeros: the shape [2, -1] has a negative size");
  CHECK_ERROR(empty({1 << 30, 1 << 30}), "too many elements");
  CHECK_ERROR(empty_strided({2}, {1, 1}), "differ in length");
  CHECK_ERROR(ones({2}, dtype(kInt64).requires_grad(true)), "ones: only a floating-point tensor can require gradients");
  CHECK_ERROR(full({2}, 300, kUInt8), "full: the value 300");
  CHECK_ERROR(tensor({{1, 2}, {3}}), "tensor: rows must have one shape");
  CHECK_ERROR(arange(0, 1, 0), "arange: cannot go from 0 to 1 in steps of 0");
  CHECK_ERROR(arange(0, 1, -INFINITY), "arange: cannot go");
  CHECK_ERROR(linspace(0, 1, -1), "linspace: ");
  CHECK_ERROR(from_blob(nullptr, {2}), "from_blob: the pointer is null");
}

TEST_CASE("a seed fixes the stream, and each draw moves it on") {
  manual_seed(7);
  const Tensor first = randn({5});
  const Tensor second = randn({5});
  CHECK_FALSE((first == second).any().item<bool>());
  manual_seed(7);
  CHECK_SAME(randn({5}), first);
  CHECK_SAME(empty({5}).normal_(), second);
  manual_seed(8);
  CHECK_FALSE((first == randn({5})).any().item<bool>());
}

TEST_CASE("a generator is a stream of its own, which can be copied, saved and entered anywhere") {
  const Generator generator(7);
  const uint64_t default_offset = default_generator().get_offset();
  const Generator copy = generator.clone();
  const Tensor state = generator.get_state();
  const Tensor drawn = rand({6}, generator);
  CHECK(generator.get_offset() == 6);
  CHECK(default_generator().get_offset() == default_offset);
  CHECK_SAME(rand({6}, copy), drawn);
  generator.set_state(state);
  CHECK_SAME(rand({2, 3}, generator).flatten(), drawn);
  generator.set_offset(4);
  CHECK_SAME(rand({2}, generator), drawn.slice(0, 4));
  CHECK_ERROR(generator.set_state(ones({16})), "set_state: needs the 16 bytes");
}

TEST_CASE("samples do not depend on the number of threads") {
  const int threads = get_num_threads();
  set_num_threads(1);
  const Tensor alone = randn({200'000}, Generator(3));
  set_num_threads(4);
  CHECK(randn({200'000}, Generator(3)).equal(alone));
  set_num_threads(threads);
}

TEST_CASE("samples have their distribution's range, mean and variance, and neighbours are uncorrelated") {
  constexpr int64_t n = 100'000;
  const Dtype dtype = GENERATE(kFloat32, kFloat64);
  const auto blank = [&] { return empty({n}, dtype); };
  struct Row {
    const char* name;
    Tensor samples;
    double mean, variance, low, high;
  };
  manual_seed(1);
  for (const Row& row : std::vector<Row>{
           {"rand", rand({n}, dtype), 0.5, 1.0 / 12, 0, 1},
           {"uniform_", blank().uniform_(-3, 9), 3, 12, -3, 9},
           {"randn", randn({n}, dtype), 0, 1, -6, 6},
           {"normal", normal(2, 3, {n}, std::nullopt, dtype), 2, 9, -16, 20},
           {"normal of tensors", normal(blank().fill_(2), tensor(3, dtype)), 2, 9, -16, 20},
           {"exponential_", blank().exponential_(4), 0.25, 1.0 / 16, 0, 6},
           {"bernoulli_", blank().bernoulli_(0.2), 0.2, 0.16, 0, 2},
           {"bernoulli", blank().fill_(0.7).bernoulli(), 0.7, 0.21, 0, 2},
           {"randint", randint(-2, 3, {n}, dtype), 0, 2, -2, 3},
           {"dropout", dropout(blank().fill_(1), 0.75, true), 1, 3, 0, 5},
       }) {
    CAPTURE(row.name, dtype);
    CHECK(row.samples.dtype() == dtype);
    CHECK(((row.samples >= row.low) & (row.samples < row.high)).all().item<bool>());
    // Five standard errors. That of the variance is largest for the exponential distribution.
    const double limit = 5 / std::sqrt(n);
    const Tensor z = (row.samples.to(kFloat64) - row.mean) / std::sqrt(row.variance);
    CHECK(std::abs(z.mean().item<double>()) < limit);
    CHECK(std::abs(z.square().mean().item<double>() - 1) < limit * std::sqrt(8));
    CHECK(std::abs((z.slice(0, 1) * z.slice(0, 0, -1)).mean().item<double>()) < limit);
  }
}

TEST_CASE("randperm gives each order equally often") {
  const Generator generator(1);
  std::vector<double> order = elements_of(randperm(50, generator));
  std::ranges::sort(order);
  CHECK(order == elements_of(arange(50)));

  std::map<std::vector<double>, int> counts;
  for (int i = 0; i < 6000; ++i) ++counts[elements_of(randperm(3, generator))];
  CHECK(counts.size() == 6);
  for (const auto& [drawn, count] : counts) CHECK(std::abs(count - 1000) < 150);
}

TEST_CASE("no gradient flows through a sample") {
  const Tensor p = full({3}, 0.5, requires_grad());
  (normal(p, p) + normal(p) + normal(1, p) + bernoulli(p) + p.clone().bernoulli_(p) + p.clone().exponential_())
      .sum()
      .backward();
  CHECK_SAME(p.grad(), zeros({3}));
}

TEST_CASE("parameters that make no distribution are refused") {
  CHECK_ERROR(rand({2}, kInt64), "rand: needs a floating-point dtype");
  CHECK_ERROR(randint(3, 3, {2}), "randint: the range [3, 3) is empty");
  CHECK_ERROR(randint(300, {2}, kUInt8), "randint: uint8 does not hold");
  CHECK_ERROR(randperm(-1), "randperm: ");
  CHECK_ERROR(normal(0, -1, {2}), "normal: the standard deviation");
  CHECK_ERROR(normal(0, -ones({2})), "normal: every standard deviation");
  CHECK_ERROR(bernoulli(full({2}, 1.5)), "bernoulli: every probability");
  CHECK_ERROR(empty({2}).uniform_(1, 0), "uniform_: [1, 0)");
  CHECK_ERROR(empty({2}).exponential_(0), "exponential_: lambda");
}

}  // namespace
}  // namespace astern::test
