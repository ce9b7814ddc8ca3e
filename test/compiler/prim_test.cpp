#include "core/check.h"
#include "dispatch/composite.h"
#include "test/compiler/harness.h"
#include "test/support/catch.h"

namespace astern::test {

using dispatch::Recorder;
using dispatch::run_composite;

TEST_CASE("A map broadcasts, converts, and keeps its operands' memory order") {
  const Array x = transpose(array_of({1, 2, 3, 4, 5, 6}, {2, 3}, kInt32));
  const Array y = array_of({0.5, 10}, {2});
  const Array result = prim::map(Op::kMul, kFloat32, {&x, &y});
  CHECK(result.layout() == Layout{{3, 2}, {1, 3}});
  CHECK(elements(result) == Numbers{0.5, 40, 1, 50, 1.5, 60});
  CHECK(prim::map(Op::kLt, kFloat32, {&x, &y}).dtype() == kBool);
  CHECK_ERROR(x + sample({3}), "cannot broadcast [3, 2] with [3]");
}

TEST_CASE("A write reads operands that overlap it as they were") {
  const Array x = array_of({1, 2, 3, 4}, {4});
  assign(slice(x, 0, 1, 3), slice(x, 0, 0, 3));
  CHECK(elements(x) == Numbers{1, 1, 2, 3});

  const Array square = reshape(x, {2, 2});
  const Array flipped = transpose(square);
  prim::map_into(square, Op::kSub, kFloat32, {&square, &flipped});
  CHECK(elements(x) == Numbers{0, -1, 1, 0});

  const Array places = array_of({2, 0, 1}, {3}, kInt64);
  prim::scatter_into(places, {{3}, {0}}, places, places, prim::Scatter::kAssign);
  CHECK(elements(places) == Numbers{0, 1, 2});
}

TEST_CASE("Reductions, products and indexing give known values") {
  const Array x = array_of({1, 2, 3, 4, 5, 6}, {2, 3});
  CHECK(sum(x, 2).layout() == Layout::contiguous({2, 1}));
  CHECK(elements(sum(x, 2)) == Numbers{6, 15});
  CHECK(elements(prim::reduce(Reducer::kMin, kFloat32, x, 1)) == Numbers{1, 2, 3});
  CHECK(elements(prim::matmul(x, transpose(x))) == Numbers{14, 32, 32, 77});
  CHECK(elements(prim::positions({2, 2}, {10, 1}, kCPU)) == Numbers{0, 1, 10, 11});

  const Layout origin{{2, 2}, {3, 0}};
  CHECK(elements(prim::gather(x, origin, array_of({2, 0}, {2}, kInt64))) == Numbers{3, 1, 6, 4});
  prim::scatter_into(x, origin, array_of({1, 1}, {2}, kInt64), array_of({10, 20}, {2}), prim::Scatter::kAdd);
  CHECK(elements(x) == Numbers{1, 32, 3, 4, 35, 6});
}

TEST_CASE("Sorts and scans of strided lines agree on every back end") {
  const Dtype dtype = GENERATE(kInt64, kFloat32, kFloat64);
  const bool reversed = GENERATE(false, true);
  // Large enough to be shared among threads, with a last bundle of lines that is not full.
  check_everywhere({sample({7, 70, 140}, dtype)}, [&](const Arrays& inputs) {
    const Array x = transpose(slice(inputs[0], 2, 1, 69, 2), 0, 2);
    const Array lines = transpose(x, 1, 2);
    Arrays results{prim::argsort(lines, 70, reversed), prim::argsort(lines, 3, reversed) + 1,
                   prim::scan(Reducer::kSum, x, 0, reversed), prim::scan(Reducer::kMin, x, 1, reversed),
                   prim::scan(Reducer::kProd, x, 2, reversed)};
    if (dtype != kInt64) results.push_back(prim::linked_sum(x, expand(slice(x, 0, 0, 1), x.sizes()), 2, reversed));
    return results;
  });
}

TEST_CASE("Each result of a sort can be returned, fused with, written back or dropped") {
  const unsigned uses = GENERATE(range(1U, 16U));
  const auto program =
      check_everywhere({sample({5, 6}), sample({6, 3}), sample({6, 3}, kInt64)}, [&](const Arrays& in) {
        const auto [positions, elements] = prim::sort(transpose(in[0]), 3, /*descending=*/true);
        Arrays results;
        if ((uses & 1) != 0) results.push_back(elements);
        if ((uses & 2) != 0) results.push_back(prim::sort(transpose(in[0]), 3, true).elements * 2 + in[1]);
        if ((uses & 4) != 0) assign(in[1], elements);
        if ((uses & 8) != 0) assign(in[2], positions);
        return results;
      });
  if (uses == 1 || uses == 12 || uses == 8) CHECK(program->num_kernels() == 1);
  CHECK((program->to_string().find("result(") != std::string::npos) == (uses != 8));
}

TEST_CASE("A map keeps its result's strides until the passes put its loops in that order") {
  const Arrays inputs{sample({2, 3})};
  const Body body = [](const Arrays& in) { return Arrays{transpose(in[0]) * 2}; };
  CHECK_CONTAINS(Trace(inputs, body).graph().to_string(), ": float32[3, 2] with strides [1, 3]\n");
  CHECK_CONTAINS(check_everywhere(inputs, body)->to_string(), "mul(%0, 2) : float32[6] -> output 0\n");
}

TEST_CASE("Combining no elements gives the identity") {
  const Array none = sample({2, 0});
  CHECK(elements(sum(none, 2)) == Numbers{0, 0});
  CHECK(elements(prim::reduce(Reducer::kProd, kFloat32, none, 2)) == Numbers{1, 1});
  CHECK(elements(prim::matmul(none, transpose(none))) == Numbers{0, 0, 0, 0});
  CHECK((none + 1).sizes() == IntArrayRef{2, 0});
}

TEST_CASE("A trace refuses what a program could not repeat") {
  const Array real = sample({2});
  Recorder recorder;
  const Array fake(recorder.input(kFloat32, 2, kCPU), kFloat32, real.layout());
  CHECK_THROWS_AS(fake + real, Untraceable);
  CHECK_THROWS_AS(assign(real, fake), Untraceable);
  CHECK_THROWS_AS(prim::read_data(fake, "a test"), Untraceable);
  CHECK(*static_cast<const double*>(prim::read_data(Array::number(2.5), "a test")) == 2.5);

  CHECK_FALSE(recorder.was_written(0));
  assign(fake, fake + 1);
  CHECK(recorder.was_written(0));
  recorder.forbid_writes(*fake.storage());
  CHECK_THROWS_AS(assign(fake, fake + 1), Untraceable);
}

TEST_CASE("A fake array cannot be used outside its trace") {
  Array escaped;
  const Trace trace({sample({2})}, [&](const Arrays& in) { return Arrays{escaped = in[0] + 1}; });
  CHECK_ERROR(escaped + 1, "outside that trace");
  CHECK_ERROR(prim::read_data(escaped, "a test"), "outside that trace");
  CHECK_ERROR(run_composite({-1}, escaped, [](ArrayRef<Array> in) { return Arrays{in[0] + 1}; }), "outside that trace");
  const Recorder other;
  CHECK_ERROR(escaped + 1, "outside that trace");
}

TEST_CASE("A composite is traced once for each layout, whatever the offsets and numbers") {
  int calls = 0;
  const auto scale = [&](const Array& x, double factor) {
    return run_composite({-2}, {x, Array(), Array::number(factor)}, [&](ArrayRef<Array> in) {
      ++calls;
      const Array y = in[0] * in[2];
      return Arrays{y, in[1], slice(in[0], 0, 1, 1), transpose(y)};
    });
  };
  const Array x = array_of({1, 2, 3, 4, 5, 6}, {3, 2});
  CHECK(elements(scale(slice(x, 0, 0, 2), 2)[0]) == Numbers{2, 4, 6, 8});
  const Arrays results = scale(slice(x, 0, 1, 2), 10);
  CHECK(calls == 1);
  CHECK(elements(results[0]) == Numbers{30, 40, 50, 60});
  CHECK_FALSE(results[1].defined());
  CHECK(results[2].storage() == x.storage());
  CHECK(elements(results[2]) == Numbers{5, 6});
  CHECK(results[3].storage() == results[0].storage());

  CHECK(scale(transpose(x), 1)[0].layout() == transpose(x).layout());
  CHECK(calls == 2);
}

TEST_CASE("A composite writes to its inputs as the plain call would, even if they overlap") {
  const auto add_twice = [](const Array& target, const Array& source) {
    run_composite({-3}, {target, source}, [](ArrayRef<Array> in) {
      for (int i = 0; i < 2; ++i) assign(in[0], in[0] + in[1]);
      return Arrays{};
    });
  };
  const Array x = array_of({1, 2, 3}, {3});
  const Array ends = slice(x, 0, 0, 2, 2);
  add_twice(ends, slice(array_of({10, 0, 20}, {3}), 0, 0, 2, 2));
  CHECK(elements(x) == Numbers{21, 2, 43});
  add_twice(ends, ends);
  CHECK(elements(x) == Numbers{84, 2, 172});
}

TEST_CASE("A composite that cannot be traced is simply called") {
  const Array captured = array_of({1, 2}, {2});
  const auto body = [&](ArrayRef<Array> in) { return Arrays{in[0] + captured}; };
  CHECK(elements(run_composite({-4}, captured, body)[0]) == Numbers{2, 4});
}

}  // namespace astern::test
