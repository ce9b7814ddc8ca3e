// The passes around matrix products, and the arena: what they do, and when they must not.
#include <random>

#include "compiler/memory/arena.h"
#include "compiler/schedule.h"
#include "test/compiler/harness.h"
#include "test/support/catch.h"

namespace astern::test {
namespace {

using prim::matmul;

// Whole numbers keep every result exact.
compiler::Schedule compiled(const std::vector<Dims>& shapes, const Body& body, Dtype dtype = kFloat32) {
  Arrays arrays;
  for (const Dims& sizes : shapes) arrays.push_back(sample(sizes, dtype, arrays.size()));
  return schedule_of(*check_everywhere(arrays, body)->impl(), 0).value();
}

int64_t kernels(const std::vector<Dims>& shapes, const Body& body, Dtype dtype = kFloat32) {
  return std::ssize(compiled(shapes, body, dtype).plan.launches);
}

TEST_CASE("A product takes in the sum with a bias, a matrix or a slice, on either side") {
  const auto [m, n] = GENERATE(std::pair<int64_t, int64_t>(9, 70), std::pair(1, 5), std::pair(5, 1));
  const Dtype dtype = GENERATE(kFloat32, kFloat64);
  const std::vector<Dims> shapes{{m, 300}, {n, 300}, {n}, {m, n + 3}};
  const auto product = [](const Arrays& in) { return matmul(in[0], transpose(in[1])); };
  CHECK(kernels(shapes, [&](const Arrays& in) { return Arrays{product(in) + in[2]}; }, dtype) == 1);
  CHECK(kernels(
            shapes, [&, n = n](const Arrays& in) { return Arrays{slice(in[3], 1, 2, n) + product(in) * 0.5}; },
            dtype) == 1);
  CHECK(kernels(
            {{2, m, 4}, {2, 4, n}, {2, 1, n}}, [](const Arrays& in) { return Arrays{matmul(in[0], in[1]) + in[2]}; },
            dtype) == 1);
}

TEST_CASE("A weight is updated by the product that is its gradient, after those that read it") {
  const compiler::MemoryPlan& plan = compiled({{6, 5}, {4, 6}, {4, 5}}, [](const Arrays& in) {
                                       const Array gradient = matmul(transpose(in[1]), in[2]);
                                       const Array reader = matmul(in[1], in[0]);
                                       assign(in[0], in[0] + gradient * -0.25);
                                       return Arrays{reader};
                                     }).plan;
  CHECK(plan.launches.size() == 2);
  CHECK(plan.arena_bytes() == 0);
}

TEST_CASE("A deep product is complete before it is added, so that its parts are not rounded away") {
  const bool is_in_place = GENERATE(false, true);
  const Dims sizes = GENERATE(Dims{3, 70}, Dims{490, 2});
  const auto body = [&](const Arrays& in) {
    const Array a = expand(slice(slice(in[1], 0, 0, 1), 1, 0, 1), {sizes[0], 2048});
    const Array b = expand(slice(slice(in[1], 0, 0, 1), 1, 0, 1), {2048, sizes[1]});
    const Array sum = in[0] + matmul(a, b) * 0x1p-33;
    return is_in_place ? (assign(in[0], sum), Arrays{}) : Arrays{sum};
  };
  const Array ones = array_of(Numbers(sizes[0] * sizes[1], 1), sizes);
  CHECK(check_everywhere({ones, clone(ones)}, body)->num_kernels() == 1);
}

TEST_CASE("A sum of products gathers in one buffer") {
  const compiler::MemoryPlan& plan =
      compiled({{6, 20}, {20, 5}}, [](const Arrays& in) {
        const auto term = [&](int t) { return matmul(slice(in[0], 1, t, 2), slice(in[1], 0, t, 2)); };
        Array total = term(0);
        for (int t = 1; t < 10; ++t) total = total + term(t);
        return Arrays{total};
      }).plan;
  CHECK(plan.launches.size() == 10);
  CHECK(plan.arena_bytes() == 0);
}

TEST_CASE("A product does not add over its own operand") {
  CHECK(kernels({{70, 70}}, [](const Arrays& in) { return assign(in[0], in[0] + matmul(in[0], in[0])), Arrays{}; }) ==
        2);
}

TEST_CASE("A sum stays apart from a product that cannot take it") {
  const auto kernels_with = [](const std::function<Arrays(const Array& product, const Array& x)>& rest,
                               Dtype dtype = kFloat32) {
    return kernels({{4, 4}, {4, 4}}, [&](const Arrays& in) { return rest(matmul(in[0], in[0]), in[1]); }, dtype);
  };
  CHECK(kernels_with([](const Array& p, const Array& x) { return Arrays{p + x, p}; }) == 2);
  CHECK(kernels_with([](const Array& p, const Array& x) { return Arrays{p + transpose(x)}; }) == 2);
  CHECK(kernels_with([](const Array& p, const Array& x) { return Arrays{x + transpose(p)}; }) == 2);
  CHECK(kernels_with([](const Array& p, const Array& x) { return Arrays{p + slice(x, 1, 0, 1)}; }) == 2);
  CHECK(kernels_with([](const Array& p, const Array& x) { return Arrays{x + p * x}; }) == 2);
  CHECK(kernels_with([](const Array& p, const Array& x) { return Arrays{p + x * x}; }) == 2);
  CHECK(kernels_with([](const Array& p, const Array& x) { return Arrays{p + x}; }, kInt64) == 2);
}

TEST_CASE("A weight that many products read transposed is copied once, and again when it has changed") {
  const auto copies = [](int steps, int rounds) {
    return kernels({{30, 7}, {5, 7}},
                   [=](const Arrays& in) {
                     Arrays products;
                     for (int round = 0; round < rounds; ++round) {
                       if (round > 0) assign(in[1], in[1] + 1);
                       for (int t = 0; t < steps; ++t)
                         products.push_back(matmul(slice(in[0], 0, t, 3), transpose(in[1])));
                     }
                     return products;
                   }) -
           int64_t{steps} * rounds;
  };
  CHECK(copies(3, 1) == 0);
  CHECK(copies(12, 1) == 1);
  CHECK(copies(12, 2) == 1);  // The change and both copies share a kernel.
}

TEST_CASE("A map is stored over an operand that dies with it, but not over one that it reads in another order") {
  const auto arena_bytes = [](bool transposes) {
    return compiled(
               {{8, 8}},
               [=](const Arrays& in) {
                 const Array product = matmul(in[0], in[0]);
                 return Arrays{matmul(product * (transposes ? transpose(product) : product), in[0])};
               },
               kFloat64)
        .plan.arena_bytes();
  };
  CHECK(arena_bytes(false) == 512);
  CHECK(arena_bytes(true) == 1024);
}

TEST_CASE("Buffers that are in use together never meet in the arena, and a small one leaves no gap") {
  std::vector<compiler::LiveRange> ranges{{64, 0, 1}, {64, 1, 3}, {128, 2, 3}};
  CHECK(compiler::lay_out_arena(ranges) == 192);

  std::mt19937 random(1);
  ranges.resize(GENERATE(300, 3000));
  for (int64_t time = 0; compiler::LiveRange & range : ranges) {
    time += static_cast<int64_t>(random() % 2);
    range = {1 + static_cast<int64_t>(random() % 999), time, time + static_cast<int64_t>(random() % 9)};
  }
  const int64_t bytes = compiler::lay_out_arena(ranges);
  int faults = 0;
  for (const auto& a : ranges) {
    faults += a.offset % 64 != 0 || a.offset + a.bytes > bytes;
    for (const auto& b : ranges) {
      faults += &a < &b && b.first <= a.last && a.offset < b.offset + b.bytes && b.offset < a.offset + a.bytes;
    }
  }
  CHECK(faults == 0);
}

}  // namespace
}  // namespace astern::test
