#include <atomic>
#include <thread>

#include "kernels/cuda/matmul_plan.h"
#include "test/cuda/calls.h"

namespace astern::kernels::test {
namespace {

// Sums of small whole numbers are exact, so this forgives only the sign of a zero.
constexpr long double kExact = 1e-30L;

Dims sizes_of(const Matmul& matmul, int64_t rows, int64_t columns) {
  Dims sizes = matmul.batch;
  sizes.append({rows, columns});
  return sizes;
}

Layout result_of(const Matmul& matmul) { return Layout::contiguous(sizes_of(matmul, matmul.m, matmul.n)); }

Call call_for(const Matmul& matmul) {
  return {matmul,
          {small_numbers(matmul.dtype, {sizes_of(matmul, matmul.m, matmul.k), matmul.a_strides}),
           small_numbers(matmul.dtype, {sizes_of(matmul, matmul.k, matmul.n), matmul.b_strides}),
           rubbish(matmul.dtype, result_of(matmul).numel())}};
}

TEST_CASE("Operands are copied for cuBLAS only if it cannot take them, and batches fold into rows") {
  struct Case {
    const char* name;
    Dims batch;
    int64_t m, n, k;
    Dims a, b;
    int64_t count, a_copied, b_copied;
  };
  // clang-format off
  const Case cases[] = {
      {"rows", {}, 2, 3, 4, {4, 1}, {3, 1}, 1, 0, 0},
      {"padded columns", {}, 2, 3, 4, {1, 9}, {1, 5}, 1, 0, 0},
      {"vectors with gaps", {}, 1, 1, 4, {0, 3}, {2, 0}, 1, 0, 0},
      {"an outer product", {}, 2, 3, 1, {5, 0}, {0, 2}, 1, 0, 0},
      {"a batch with a size of 1", {2, 1, 3}, 2, 3, 4, {24, 7, 8, 4, 1}, {36, 0, 12, 1, 4}, 6, 0, 0},
      {"a shared a", {2, 3}, 2, 3, 4, {0, 0, 4, 1}, {36, 12, 3, 1}, 6, 0, 0},
      {"a shared b", {2, 3}, 2, 3, 4, {24, 8, 4, 1}, {0, 0, 3, 1}, 1, 0, 0},
      {"a shared b, and a by columns", {3}, 2, 3, 4, {8, 1, 2}, {0, 3, 1}, 3, 0, 0},
      {"a shared b, and vectors", {3}, 1, 3, 4, {1, 0, 3}, {0, 3, 1}, 1, 0, 0},
      {"b shared in groups", {2, 3}, 2, 3, 4, {24, 8, 4, 1}, {12, 0, 3, 1}, 2, 0, 0},
      {"crossed broadcasts", {2, 3}, 2, 3, 4, {0, 8, 4, 1}, {12, 0, 3, 1}, 2, 0, 0},
      {"swapped batch dimensions", {2, 3}, 2, 3, 4, {24, 4, 12, 1}, {0, 0, 3, 1}, 1, 48, 0},
      {"overlapping rows", {}, 2, 3, 4, {1, 1}, {3, 1}, 1, 8, 0},
      {"one value for all of b", {3}, 2, 3, 4, {8, 1, 2}, {0, 0, 0}, 3, 0, 12},
      {"no dense dimension", {2}, 2, 3, 4, {20, 2, 4}, {24, 6, 2}, 2, 16, 24},
  };
  // clang-format on
  for (const Case& one : cases) {
    CAPTURE(one.name);
    const Matmul matmul{kFloat32, one.batch, one.m, one.n, one.k, one.a, one.b};
    const cuda::MatmulPlan plan = cuda::plan_matmul(matmul);
    CHECK(plan.gemm.count == one.count);
    CHECK((plan.copies[0] ? plan.copies[0]->size : 0) == one.a_copied);
    CHECK((plan.copies[1] ? plan.copies[1]->size : 0) == one.b_copied);
    CHECK(call_for(matmul).matches_reference(kExact));
  }
}

TEST_CASE("Sizes and strides past 2^31 reach cuBLAS whole") {
  const int64_t large = int64_t{1} << 32;
  const cuda::Gemm gemm = cuda::plan_matmul({kFloat32, {large}, 2, 1, large, {2 * large, large, 1}, {0, 1, 1}}).gemm;
  CHECK((gemm.m == 2 * large && gemm.k == large && gemm.a.leading.stride == large));
}

TEST_CASE("A GPU multiplies operands of any layout") {
  Dice dice(3);
  for (int round = 0; round < 60; ++round) {
    const auto size = [&] { return dice.one_of({1, 2, 3, 7}); };
    Matmul matmul{round % 4 == 0 ? kFloat64 : kFloat32, {}, size(), size(), size(), {}, {}};
    for (int64_t d = dice.between(0, 3); d > 0; --d) matmul.batch.push_back(dice.between(1, 3));
    matmul.a_strides = dice.strides_for(sizes_of(matmul, matmul.m, matmul.k));
    matmul.b_strides = dice.strides_for(sizes_of(matmul, matmul.k, matmul.n));
    CAPTURE(round, to_text(matmul.batch), matmul.m, matmul.n, matmul.k, to_text(matmul.a_strides),
            to_text(matmul.b_strides));
    CHECK(call_for(matmul).matches_reference(kExact));
  }
}

TEST_CASE("A GPU multiplies integers, and nothing") {
  for (const Dtype dtype : {kUInt8, kInt32, kInt64}) {
    CHECK(call_for({dtype, {2, 1}, 5, 3, 70, {350, 0, 70, 1}, {0, 0, 1, 70}}).matches_reference());
  }
  for (const Dtype dtype : {kInt64, kFloat32}) {
    CHECK(call_for({dtype, {2}, 2, 3, 0, {0, 0, 1}, {0, 3, 1}}).matches_reference());
    CHECK(call_for({dtype, {2}, 0, 3, 4, {0, 4, 1}, {12, 3, 1}}).matches_reference());
  }
}

TEST_CASE("A GPU's float32 products keep every bit of their operands") {
  const int64_t size = 128;
  const Data a(kFloat32, size * size, [](int64_t i) { return 1 + std::ldexp(i % 7 + 1, -23); });
  const Data identity(kFloat32, size * size, [&](int64_t i) { return i % (size + 1) == 0; });
  const Matmul matmul{kFloat32, {}, size, size, size, {size, 1}, {size, 1}};
  CHECK(Call{matmul, {a, identity, rubbish(kFloat32, size * size)}}.run(Call::Way::kDirect).has_bits_of(a));
}

TEST_CASE("A GPU scales a product and adds to it, wherever the scale and the addend are") {
  const Dtype dtype = GENERATE(kFloat32, kFloat64);
  const bool is_in_place = GENERATE(false, true);
  const auto [scale_dtype, scale, is_on_host] =
      GENERATE(table<std::optional<Dtype>, double, bool>({{std::nullopt, 1, false},
                                                          {kFloat32, -0.5, true},
                                                          {kFloat64, 3, true},
                                                          {kFloat32, 0, true},
                                                          {kFloat64, 0, false},
                                                          {kFloat32, 2, false}}));
  CAPTURE(dtype, is_in_place, scale, is_on_host);
  Matmul matmul{dtype, {2}, 3, 5, 4, {12, 4, 1}, {0, 1, 4}, {}, scale_dtype};
  matmul.addend_strides = is_in_place ? result_of(matmul).strides : Dims{7, 0, 1};
  Call call = call_for(matmul);
  visit_dtype(dtype,
              [&]<class T>(T) { call.data[0].at<T>(5) = std::numeric_limits<T>::infinity(); });  // No scale hides it.
  const Data addend = small_numbers(dtype, {result_of(matmul).sizes, matmul.addend_strides});
  if (is_in_place) call.data.back() = addend;
  call.data.insert(call.data.end() - 1, addend);
  if (scale_dtype)
    call.data.insert(call.data.end() - 1, Data(*scale_dtype, 1, [value = scale](int64_t) { return value; }));
  call.adjust = [&, is_on_host = is_on_host](std::vector<Buffer>& buffers) {
    if (is_in_place) buffers[2] = buffers.back();
    buffers[3].is_on_host = is_on_host;
  };
  CHECK(call.matches_reference(kExact));
}

TEST_CASE("Threads multiply on one GPU while others capture") {
  const Call call = call_for({kFloat32, {2}, 9, 8, 7, {63, 7, 1}, {1, 2, 14}});
  const Data wanted = call.run(Call::Way::kDirect);
  std::atomic<int> wrong = 0;
  for (int generation = 0; generation < 2; ++generation) {
    std::vector<std::jthread> threads;
    for (const Call::Way way : {Call::Way::kDirect, Call::Way::kReplayed, Call::Way::kDirect, Call::Way::kReplayed}) {
      threads.emplace_back([&, way] {
        for (int i = 0; i < 20; ++i) wrong += !call.run(way).has_bits_of(wanted);
      });
    }
  }
  CHECK(wrong == 0);
}

}  // namespace
}  // namespace astern::kernels::test
