#include <limits>

#include "core/check.h"
#include "test/support/op_table.h"

namespace astern::test {
namespace {

// What `matmul` means, by broadcasting and a sum.
Tensor by_sums(In a, In b) {
  if (b.dim() == 1) return (a * b).sum(-1);
  return a.dim() == 1 ? (a.unsqueeze(1) * b).sum(-2) : (a.unsqueeze(-1) * b.unsqueeze(-3)).sum(-2);
}

Tensors operands(const std::vector<std::vector<int64_t>>& shapes) {
  Tensors tensors;
  tensors.reserve(shapes.size());
  for (const auto& shape : shapes) tensors.push_back(spread(shape, -2, 2, static_cast<int>(tensors.size())));
  return tensors;
}

TEST_CASE("products have the right values and derivatives", "[table]") {
  const OpFunction product = [](In a, In b) { return by_sums(a, b); };
  const OpFunction scaled = [](In x, In a, In b) { return 0.5 * x + 3 * by_sums(a, b); };
  const OpFunction biased = [](In x, In w, In b) { return by_sums(x, w.t()) + b; };
  // clang-format off
  check_ops({
      {"mm", [](In a, In b) { return a.mm(b); }, {counting({2, 3}), counting({3, 2})}, gives({{22, 28}, {49, 64}}),
       "MmBackward0"},
      {"mm of column-major operands", [](In a, In b) { return a.t().mm(b.t()); }, operands({{3, 2}, {2, 3}}),
       [](In a, In b) { return by_sums(b, a).t(); }, "MmBackward0"},
      {"bmm", [](In a, In b) { return a.bmm(b); }, operands({{2, 1, 2}, {2, 2, 3}}), product, "BmmBackward0"},
      {"mv", [](In a, In b) { return a.mv(b); }, operands({{2, 3}, {3}}), product, "MvBackward0"},
      {"dot", [](In a, In b) { return a.dot(b); }, operands({{3}, {3}}), product, "DotBackward0"},
      {"outer", [](In a, In b) { return a.outer(b); }, {counting({2}), counting({3})}, gives({{1, 2, 3}, {2, 4, 6}}),
       "MulBackward0"},
      {"addmm", [](In x, In a, In b) { return x.addmm(a, b, 0.5, 3); }, operands({{2}, {2, 3}, {3, 2}}), scaled,
       "AddmmBackward0"},
      {"baddbmm", [](In x, In a, In b) { return x.baddbmm(a, b, 0.5, 3); }, operands({{2, 1, 1}, {2, 1, 2}, {2, 2, 2}}),
       scaled, "BaddbmmBackward0"},
      {"addmv", [](In x, In a, In b) { return x.addmv(a, b, 0.5, 3); }, operands({{2}, {2, 3}, {3}}), scaled,
       "AddmvBackward0"},
      {"linear", [](In x, In w, In b) { return linear(x, w, b); }, operands({{2, 3}, {2, 3}, {2}}), biased,
       "AddmmBackward0"},
      {"linear of a batch", [](In x, In w, In b) { return linear(x, w, b); }, operands({{2, 2, 2}, {3, 2}, {3}}),
       biased},
      {"linear with no bias", [](In x, In w) { return linear(x, w); }, operands({{2, 3}, {2, 3}}),
       [](In x, In w) { return by_sums(x, w.t()); }, "MmBackward0"},
  });
  // clang-format on
}

TEST_CASE("matmul has the right values and derivatives at every pair of ranks", "[table]") {
  const auto row = [](const std::vector<int64_t>& left, const std::vector<int64_t>& right, const char* node) -> OpRow {
    return {fmt::format("{} by {}", IntArrayRef(left), IntArrayRef(right)), [](In a, In b) { return a.matmul(b); },
            operands({left, right}), [](In a, In b) { return by_sums(a, b); }, node};
  };
  check_ops({
      row({2}, {2}, "DotBackward0"),
      row({2}, {2, 3}, "SqueezeBackward4"),
      row({3, 2}, {2}, "MvBackward0"),
      row({3, 2}, {2, 1}, "MmBackward0"),
      row({2, 2, 2}, {2}, "UnsafeViewBackward0"),
      row({2, 2, 2}, {2, 3}, "UnsafeViewBackward0"),
      row({2}, {2, 2, 2}, "UnsafeViewBackward0"),
      row({3, 2}, {2, 2, 2}, "CloneBackward0"),
      row({2, 1, 2}, {1, 2, 3}, "UnsafeViewBackward0"),
      row({2, 1, 1, 2}, {3, 2, 1}, "UnsafeViewBackward0"),
  });
}

TEST_CASE("products take integers, empty tensors and a zero beta") {
  CHECK_SAME(tensor({{1, 2}}).mm(tensor({{3, 4}, {5, 6}})), tensor({{13, 16}}));
  CHECK_SAME(empty({2, 0}).mm(empty({0, 3})), zeros({2, 3}));
  CHECK_SAME(empty({0, 2, 3}).matmul(ones({3, 4})), empty({0, 2, 4}));
  CHECK_SAME(empty({0}).dot(empty({0})), zeros({}));
  const Tensor nan = full({}, std::numeric_limits<double>::quiet_NaN());
  CHECK_SAME(addmm(nan, ones({1, 2}), ones({2, 1}), 0), full({1, 1}, 2.0));
  CHECK_SAME(linear(ones({2}), ones({3, 2}), ones({1, 3})), full({3}, 3.0));
}

TEST_CASE("a weight's gradient comes in the weight's own layout") {
  const Tensor weight = counting({2, 3}).requires_grad_();
  CHECK(autograd::grad({linear(counting({4, 3}), weight).sum()}, {weight})[0].is_contiguous());
}

TEST_CASE("a product that does not fit names the real shapes") {
  const Tensor m = counting({2, 3});
  CHECK_ERROR(m.matmul(m), "matmul: cannot multiply [2, 3] by [2, 3]: 3 != 2");
  CHECK_ERROR(m.matmul(reals(2)), "matmul: cannot multiply [2, 3] by []");
  CHECK_ERROR(m.mm(m[0]), "mm: expected 2 and 2 dimensions, but got shapes [2, 3] and [3]");
  CHECK_ERROR(m.mm(ones({3, 2})), "mm: the dtypes float64 and float32 differ");
  CHECK_ERROR(ones({2, 1, 3}).bmm(ones({4, 3, 1})), "bmm: the batch sizes of [2, 1, 3] and [4, 3, 1] differ");
  CHECK_ERROR(ones({2, 1, 3}).matmul(ones({4, 3, 1})), "matmul: the batch sizes of [2, 1, 3] and [4, 3, 1]");
  CHECK_ERROR(m[0].addmm(m, m.t()), "addmm: cannot add shape [3] to a product of shape [2, 2]");
  CHECK_ERROR(linear(m, m.t()), "linear: an input of shape [2, 3] does not fit a weight of shape [3, 2]");
  CHECK_ERROR(linear(m, m, m[0]), "linear: a bias of shape [3] does not fit a weight of shape [2, 3]");
  CHECK_ERROR(m.outer(m[0]), "outer: expected two vectors, but got shapes [2, 3] and [3]");
}

TEST_CASE("An alpha of 0 drops the product, even a NaN") {
  const Tensor x = ones({2, 2}), nans = full({2, 2}, NAN);
  CHECK(addmm(x, nans, x, 3, 0).equal(3 * x));
  CHECK(addmv(x[0], nans, x[0], 1, 0).equal(x[0]));
  CHECK(addmm(nans, nans, x, 0, 0).equal(zeros({2, 2})));
}

}  // namespace
}  // namespace astern::test
