// Sizes and offsets past 2^31.
#include <sys/mman.h>

#include "test/support/autograd.h"
#include "test/support/folder.h"

namespace astern::test {
namespace {

constexpr int64_t kLarge = (int64_t{1} << 31) + 1003;

// Zeros that take no memory until they are written.
Tensor sparse_zeros(int64_t size, Dtype dtype) {
  const size_t bytes = size * elementSize(dtype);
  void* data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  REQUIRE(data != MAP_FAILED);
  return from_blob(data, {size}, [bytes](void* mapping) { munmap(mapping, bytes); }, dtype);
}

BACKWARD_TEST("ops reach elements that lie more than 2^32 apart") {
  const Tensor flat = sparse_zeros(4 * kLarge, kFloat64), values = counting({4, 3});
  const Tensor rows = flat.view({4, kLarge}).slice(1, kLarge - 3);
  rows.copy_(values);
  CHECK(flat[-1].item<double>() == 12);
  CHECK_VALUES(flat.index_select(0, tensor({2 * kLarge - 1, 4 * kLarge - 3})), {6, 10});
  CHECK_ERROR(flat.index_select(0, tensor({4 * kLarge})), "out of range");
  CHECK_SAME(rows.t().mm(rows), values.t().mm(values));
  CHECK_SAME(rows.cumsum(0), values.cumsum(0));
  CHECK_SAME(std::get<0>(rows.sort(0, true)), values.flip(0));
  CHECK_SAME(conv2d(rows.view({1, 1, 4, 3}), values.view({1, 1, 4, 3})).view({}), values.square().sum());

  const Tensor weight = leaf({1, 2, 3});
  (rows * weight).square().sum().backward();
  CHECK_SAME(weight.grad(), 2 * weight * values.square().sum(0));
  flat.index_add_(0, tensor({4 * kLarge - 1}), reals({0.5, 0.5}).slice(0, 1));
  CHECK(rows[3][2].item<double>() == 12.5);
}

TEST_CASE("reductions count past 2^31") {
  const Tensor flat = sparse_zeros(kLarge, kUInt8);
  flat[kLarge - 2].fill_(7);
  CHECK(flat.argmax().item<int64_t>() == kLarge - 2);
  CHECK(ones({1}, kUInt8).expand({kLarge}).sum().item<int64_t>() == kLarge);
}

TEST_CASE_METHOD(Folder, "a tensor of more than 2^31 bytes is computed, searched, joined, saved and loaded",
                 "[.long]") {
  Tensor bytes = full({kLarge}, 3, kUInt8);
  bytes[-1].fill_(9);
  CHECK((bytes * 2).sum().item<int64_t>() == 6 * kLarge + 12);
  CHECK(bytes.eq(9).nonzero().item<int64_t>() == kLarge - 1);
  CHECK(bytes.flip(0)[0].item<int>() == 9);
  CHECK(cat({bytes, bytes.slice(0, -2)}).slice(0, -3).equal(tensor({9, 3, 9}, kUInt8)));
  CHECK(bytes.view({3, -1}).t().contiguous().flatten().argmax().item<int64_t>() == kLarge - 1);
  save(bytes, path);
  Tensor loaded;
  load(loaded, path);
  CHECK(loaded.equal(bytes));
}

TEST_CASE("a matrix of more than 2^31 floats is multiplied and differentiated", "[.long]") {
  constexpr int64_t kSide = 46'400;
  const Tensor matrix = sparse_zeros(kSide * kSide, kFloat32).view({kSide, kSide});
  matrix[-1][-2].fill_(5);
  const Tensor column = ones({kSide, 2}).requires_grad_();
  const auto step = compile([&] { matrix.mm(column).square().sum().backward(); }, {.strict = true, .frozen = true});
  matrix.mm(column).square().sum().backward();
  step();
  CHECK(column.grad()[-2].equal(tensor({100.0F, 100.0F})));
  CHECK(column.grad().sum().item<float>() == 200);

  const Tensor scale = ones({}).requires_grad_();
  compile([&] { (matrix * scale).square().sum().backward(); }, {.strict = true, .frozen = true})();
  CHECK(scale.grad().item<float>() == 50);
}

}  // namespace
}  // namespace astern::test
