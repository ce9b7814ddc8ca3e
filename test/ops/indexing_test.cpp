#include "test/support/backends.h"
#include "test/support/op_table.h"

namespace astern::test {
namespace {

using indexing::Ellipsis;
using indexing::None;
using indexing::Slice;
using Sizes = std::vector<int64_t>;

TEST_CASE("reading by index has the right values and derivatives", "[table]") {
  const Tensor m = counting({2, 3});
  const Tensor cube = counting({2, 2, 2});
  const Tensor ids = tensor({2, 0, 2});
  const Tensor mask = tensor({true, false, true});
  // clang-format off
  check_ops({
      {"slices", [](In x) { return x.index({None, Ellipsis, Slice(1, None)}); }, {m}, gives({{{2, 3}, {5, 6}}}),
       "SliceBackward0"},
      {"a whole slice", [](In x) { return x.index({Slice()}); }, {m[0]}, gives({1, 2, 3}), "SliceBackward0"},
      {"one tensor", [](In x, In i) { return x.index({Slice(), i}); }, {m, tensor({-1, 0, 2})},
       gives({{3, 1, 3}, {6, 4, 6}}), "IndexBackward0"},
      {"tensors that broadcast", [](In x, In i, In j) { return x.index({i, j}); },
       {m, tensor({1, 0}).view({2, 1}), ids},
       gives({{6, 4, 6}, {3, 1, 3}}), "IndexBackward0"},
      {"tensors apart", [](In x, In i) { return x.index({i, Slice(), i}); }, {cube, tensor({1, 0, 1}, kInt32)},
       gives({{6, 8}, {1, 3}, {6, 8}}), "IndexBackward0"},
      {"a mask", [](In x, In mask) { return x.index({1, mask}); }, {m, mask}, gives({4, 6}), "IndexBackward0"},
      {"masked_select", [](In x, In mask) { return x.masked_select(mask); }, {m, mask}, gives({1, 3, 4, 6}),
       "MaskedSelectBackward0"},
      {"index_select", [](In x, In i) { return x.index_select(1, i); }, {m, ids}, gives({{3, 1, 3}, {6, 4, 6}}),
       "IndexSelectBackward0"},
      {"gather", [](In x, In i) { return x.gather(0, i); }, {m, tensor({{1, 0}, {1, 1}, {0, 0}})},
       gives({{4, 2}, {4, 5}, {1, 2}}), "GatherBackward0"},
      {"take_along_dim", [](In x, In i) { return x.take_along_dim(i, 1); }, {m, tensor({{2, 1}})},
       gives({{3, 2}, {6, 5}}), "GatherBackward0"},
      {"embedding", [](In x, In i) { return embedding(x, i); }, {counting({3, 2}), ids.unsqueeze(0)},
       gives({{{5, 6}, {1, 2}, {5, 6}}}), "EmbeddingBackward0"},
      {"nonzero", [](In x) { return x.nonzero(); }, {reals({{0, 2, 3}, {4, 0, 0}})}, gives({{0, 1}, {0, 2}, {1, 0}}),
       "", {}, kSkipGradients},
      {"one_hot", [](In i) { return one_hot(i); }, {ids}, gives({{0, 0, 1}, {1, 0, 0}, {0, 0, 1}}), "", {},
       kSkipGradients},
  });
  // clang-format on
}

TEST_CASE("writing by index has the right values and derivatives", "[table]") {
  const Tensor m = counting({2, 3});
  const Tensor source = counting({2, 2}) * 10;
  const Tensor ends = tensor({2, 0});
  const Tensor twice = tensor({1, 1});
  const Tensor places = tensor({{2, 0}, {1, 2}});
  const OpFunction filled = gives({{9, 2, 9}, {9, 5, 9}});
  // clang-format off
  check_ops({
      {"index_put", [](In x, In i, In y) { return x.index_put({Slice(), i}, y); }, {m, ends, source},
       gives({{20, 2, 10}, {40, 5, 30}}), "IndexPutBackward0",
       [](In x, In i, In y) { return x.index_put_({Slice(), i}, y); }},
      {"index_put that adds", [](In x, In i, In y) { return x.index_put({i}, y, true); }, {m, twice, counting({3})},
       gives({{1, 2, 3}, {6, 9, 12}}), "IndexPutBackward0",
       [](In x, In i, In y) { return x.index_put_({i}, y, true); }},
      {"index_put through a view", [](In x, In i, In y) { return x.index_put({1, i}, y); }, {m, ends, source[0]},
       gives({{1, 2, 3}, {20, 5, 10}}), "", [](In x, In i, In y) { return x.index_put_({1, i}, y); }},
      {"index_put of slices", [](In x, In y) { return x.index_put({Ellipsis, Slice(0, 3, 2)}, y); }, {m, reals(9)},
       filled, "", [](In x, In y) { return x.index_put_({Ellipsis, Slice(0, 3, 2)}, y); }},
      {"index_put by a mask", [](In x, In mask, In y) { return x.index_put({mask}, y); }, {m, m > 4, source[0]},
       gives({{1, 2, 3}, {4, 10, 20}}), "IndexPutBackward0",
       [](In x, In mask, In y) { return x.index_put_({mask}, y); }},
      {"index_put of one value by a mask", [](In x, In mask, In y) { return x.index_put({mask}, y); },
       {m, tensor({false, true}), reals({9})}, gives({{1, 2, 3}, {9, 9, 9}}), "IndexPutBackward0",
       [](In x, In mask, In y) { return x.index_put_({mask}, y); }},
      {"index_put_ of a number", [](In x, In i) { return x.clone().index_put_({Slice(), i}, 9); }, {m, ends}, filled,
       "IndexPutBackward0"},
      {"index_add", [](In x, In i, In y) { return x.index_add(1, i, y, 2); }, {m, twice, source},
       gives({{1, 62, 3}, {4, 145, 6}}), "IndexAddBackward0",
       [](In x, In i, In y) { return x.index_add_(1, i, y, 2); }},
      {"index_copy", [](In x, In i, In y) { return x.index_copy(1, i, y); }, {m, ends, source},
       gives({{20, 2, 10}, {40, 5, 30}}), "IndexCopyBackward0",
       [](In x, In i, In y) { return x.index_copy_(1, i, y); }},
      {"index_fill", [](In x, In i) { return x.index_fill(1, i, 9); }, {m, tensor({-1, 0})}, filled,
       "IndexFillBackward0", [](In x, In i) { return x.index_fill_(1, i, 9); }},
      {"index_fill with a tensor", [](In x, In i, In y) { return x.index_fill(1, i, y); },
       {m, tensor({2, 0, 2}), reals(9)}, filled, "IndexFillBackward1",
       [](In x, In i, In y) { return x.index_fill_(1, i, y); }},
      {"scatter", [](In x, In i, In y) { return x.scatter(1, i, y); }, {m, places, source},
       gives({{20, 2, 10}, {4, 30, 40}}), "ScatterBackward0", [](In x, In i, In y) { return x.scatter_(1, i, y); }},
      {"scatter of part", [](In x, In i, In y) { return x.scatter(0, i, y); }, {m, tensor({{1, 0}}), source},
       gives({{1, 20, 3}, {10, 5, 6}}), "ScatterBackward0"},
      {"scatter a number", [](In x, In i) { return x.scatter(1, i, 9); }, {m, places}, gives({{9, 2, 9}, {4, 9, 9}}),
       "ScatterBackward1", [](In x, In i) { return x.scatter_(1, i, 9); }},
      {"scatter_add", [](In x, In i, In y) { return x.scatter_add(0, i, y); }, {m, tensor({{1, 0}, {1, 1}}), source},
       gives({{1, 22, 3}, {44, 45, 6}}), "ScatterAddBackward0",
       [](In x, In i, In y) { return x.scatter_add_(0, i, y); }},
  });
  // clang-format on
}

TEST_CASE("an embedding's gradient can skip the padding row and be scaled by frequency") {
  on_every_backend([] {
    const Tensor table = counting({3, 2}).requires_grad_();
    const Tensor ids = tensor({2, 0, 2, 1});
    const auto gradient = [&](In rows) { return autograd::grad({rows}, {table}, {counting({4, 2})})[0]; };
    CHECK_SAME(gradient(embedding(table, ids, 0)), reals({{0, 0}, {7, 8}, {6, 8}}));
    CHECK_SAME(gradient(embedding(table, ids, -1, true)), reals({{3, 4}, {7, 8}, {3, 4}}));
  });
}

TEST_CASE("indexing gives a view unless it has tensors, and follows LibTorch's order in memory") {
  const Tensor m = counting({3, 4});
  CHECK(m.index({1, Slice(None, None, 2), None}).is_alias_of(m));
  CHECK(m.index({tensor(1)}).is_alias_of(m));
  CHECK_FALSE(m.index({tensor({1})}).is_alias_of(m));
  CHECK_FALSE(m.index({true}).is_alias_of(m));

  const Tensor cube = counting({4, 2, 3}).permute({1, 2, 0});
  const Tensor ids = tensor({1, 0, 1});
  CHECK(cube.index({ids}).strides().vec() == Sizes{12, 1, 3});
  CHECK_SAME(cube.index({ids}), stack({cube[1], cube[0], cube[1]}));
  CHECK(cube.index_select(0, ids).is_contiguous());
  CHECK(m.t().index_fill(0, ids, 0).strides().vec() == Sizes{1, 4});
  CHECK(m.t().index_put({ids}, reals(0)).strides().vec() == Sizes{1, 4});
  CHECK(m.nonzero().strides().vec() == Sizes{1, 12});
}

TEST_CASE("a write by index reads its operands as they were, and the later of two values stays") {
  const Tensor x = counting({4});
  CHECK_SAME(x.index_put_({tensor({1, 2, 3, 0})}, x), reals({4, 1, 2, 3}));
  CHECK_SAME(x.scatter_(0, tensor({0, 0}), reals({7, 8})), reals({8, 1, 2, 3}));
  const Tensor ids = tensor({1, 2, 0});
  CHECK_SAME(ids.scatter_(0, ids, tensor({7, 8, 9})), tensor({9, 7, 8}));
}

TEST_CASE("indexing takes empty indices and 0-dim tensors") {
  const Tensor m = counting({2, 3}).requires_grad_();
  const Tensor none = empty({0}, kInt64);
  CHECK(m.index({none}).sizes().vec() == Sizes{0, 3});
  CHECK(m.index({false}).sizes().vec() == Sizes{0, 2, 3});
  CHECK(m.gather(1, none).sizes().vec() == Sizes{0});
  CHECK_SAME(m.scatter(1, none, m), m);
  m.masked_select(m > 9).sum().backward();
  CHECK_SAME(m.grad(), zeros_like(m));

  const Tensor one = reals(7);
  CHECK_SAME(one.index_select(0, tensor({0})), one);
  CHECK_SAME(one.gather(0, tensor({0, 0})), reals({7, 7}));
  CHECK(one.nonzero().sizes().vec() == Sizes{1, 0});
}

TEST_CASE("a bad index names the real shapes, and changes nothing") {
  const Tensor m = counting({2, 3});
  const Tensor bad = tensor({0, 3});
  CHECK_ERROR(m.index({Slice(), bad}), "index: in dimension 1 of shape [2, 3], index 3 is out of range");
  CHECK_ERROR(m.index_put_({bad}, 0), "in dimension 0 of shape [2, 3], index 3 is out of range");
  CHECK_ERROR(m.index_add_(1, bad, counting({2, 2})), "index_add_: in dimension 1 of shape [2, 3], index 3 is out");
  CHECK_ERROR(m.scatter_(1, bad.view({1, 2}), 0), "scatter_: in dimension 1 of shape [2, 3], index 3 is out");
  CHECK_ERROR(m.index_select(0, tensor({-1})), "index_select: in dimension 0 of shape [2, 3], index -1 is out");
  CHECK_ERROR(embedding(m, bad), "embedding: in dimension 0 of shape [2, 3], index 3 is out of range");
  CHECK_ERROR(one_hot(bad, 3), "one_hot: in dimension 1 of shape [2, 3], index 3 is out of range");
  CHECK_SAME(m, counting({2, 3}));
  CHECK(m._version() == counting({2, 3})._version());

  CHECK_ERROR(m.index({0, 0, 0}), "index: 3 indices are too many for shape [2, 3]");
  CHECK_ERROR(m.index({reals({0})}), "index: indices must be int64 or int32, but are float64");
  CHECK_ERROR(m.index({m[0] > 1}), "index: a mask of shape [3] does not match shape [2, 3]");
  CHECK_ERROR(m.index({tensor({0, 1}), tensor({0, 1, 2})}), "index: cannot broadcast [2] with [3]");
  CHECK_ERROR(m.index_put_({tensor({0})}, counting({2})), "[2] do not broadcast to the indexed shape [1, 3]");
  CHECK_ERROR(m.index_put_({tensor({0})}, ones({3})), "cannot write float32 values into a float64 tensor");
  CHECK_ERROR(m.gather(0, bad), "gather: an index of shape [2] does not fit shape [2, 3]");
  CHECK_ERROR(m.index_copy(0, tensor({0}), m), "the source has shape [2, 3], but the indexed slices have shape [1, 3]");
  CHECK_ERROR(embedding(m, tensor({0}), -1, false, true), "embedding: there are no sparse gradients");
}

TEST_CASE("An empty list of indices throws, and changes nothing") {
  for (const Tensor& t : {ones({2}), ones({})}) {
    CHECK_ERROR(t.index({}), "the list of indices is empty");
    CHECK_ERROR(t.index_put_({}, 5), "the list of indices is empty");
    CHECK_ERROR(t.index_put_({}, t * 5), "the list of indices is empty");
    CHECK_ERROR(t.index_put({}, t * 5, /*accumulate=*/true), "the list of indices is empty");
    CHECK(t.equal(ones_like(t)));
  }
}

}  // namespace
}  // namespace astern::test
