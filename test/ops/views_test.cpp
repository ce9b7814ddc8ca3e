// Views and rearrangements.
#include "test/support/op_table.h"

namespace astern::test {
namespace {

using Sizes = std::vector<int64_t>;

TEST_CASE("views of all the elements have the right values and derivatives", "[table]") {
  const Tensor m = counting({2, 3});
  const Tensor thin = counting({1, 2, 1});
  const OpFunction flat = gives({1, 2, 3, 4, 5, 6});
  const OpFunction pairs = gives({{1, 2}, {3, 4}, {5, 6}});
  const OpFunction turned = gives({{1, 4}, {2, 5}, {3, 6}});
  const OpFunction twice = gives({{1, 2}, {1, 2}});
  // clang-format off
  check_ops({
      {"view", [](In x) { return x.view({3, -1}); }, {counting({6})}, pairs, "ViewBackward0"},
      {"view_as", [](In x) { return x.view_as(empty({3, 2})); }, {counting({6})}, pairs, "ViewBackward0"},
      {"reshape", [](In x) { return x.reshape({3, 2}); }, {m}, pairs},
      {"reshape_as", [](In x) { return x.reshape_as(empty({3, 2})); }, {m}, pairs},
      {"flatten", [](In x) { return x.flatten(); }, {m}, flat},
      {"flatten a number", [](In x) { return x.flatten(); }, {reals(7)}, gives({7}), "ViewBackward0"},
      {"unflatten", [](In x) { return x.unflatten(0, {-1, 2}); }, {counting({6})}, pairs, "ViewBackward0"},
      {"ravel", [](In x) { return x.ravel(); }, {m}, flat, "ViewBackward0"},
      {"alias", [](In x) { return x.alias(); }, {counting({6})}, flat, "AliasBackward0"},
      {"t", [](In x) { return x.t(); }, {m}, turned, "TBackward0", [](In x) { return x.t_(); }},
      {"mT", [](In x) { return x.mT(); }, {m}, turned, "TransposeBackward0"},
      {"transpose", [](In x) { return x.transpose(-1, 0); }, {m}, turned, "TransposeBackward0",
       [](In x) { return x.transpose_(-1, 0); }},
      {"swapaxes", [](In x) { return x.swapaxes(0, 1); }, {m}, turned, "TransposeBackward0"},
      {"swapdims", [](In x) { return x.swapdims(0, 1); }, {m}, turned, "TransposeBackward0"},
      {"permute", [](In x) { return x.permute({1, -1, 0}); }, {counting({2, 1, 3})},
       gives({{{1, 4}, {2, 5}, {3, 6}}}), "PermuteBackward0"},
      {"movedim", [](In x) { return x.movedim(0, 2); }, {counting({2, 1, 3})}, gives({{{1, 4}, {2, 5}, {3, 6}}}),
       "PermuteBackward0"},
      {"squeeze", [](In x) { return x.squeeze(); }, {thin}, gives({1, 2}), "SqueezeBackward0",
       [](In x) { return x.squeeze_(); }},
      {"squeeze one", [](In x) { return x.squeeze(-1); }, {thin}, gives({{1, 2}}), "SqueezeBackward1",
       [](In x) { return x.squeeze_(-1); }},
      {"squeeze some", [](In x) { return x.squeeze({1, 2}); }, {thin}, gives({{1, 2}}), "SqueezeBackward2",
       [](In x) { return x.squeeze_({1, 2}); }},
      {"unsqueeze", [](In x) { return x.unsqueeze(0); }, {counting({2})}, gives({{1, 2}}), "UnsqueezeBackward0",
       [](In x) { return x.unsqueeze_(0); }},
      {"expand", [](In x) { return x.expand({2, -1}); }, {counting({1, 2})}, twice, "ExpandBackward0"},
      {"expand_as", [](In x) { return x.expand_as(empty({2, 2})); }, {counting({2})}, twice, "ExpandBackward0"},
      {"broadcast_to", [](In x) { return x.broadcast_to({2, 2}); }, {counting({2})}, twice, "ExpandBackward0"},
      {"broadcast_tensors", [](In a, In b) { return broadcast_tensors({a, b}); }, {counting({2}), counting({2, 1})},
       gives_all({{{1, 2}, {1, 2}}, {{1, 1}, {2, 2}}}), "ExpandBackward0"},
      {"meshgrid", [](In a, In b) { return meshgrid({a, b}, "xy"); }, {counting({2}), reals({5, 6})},
       gives_all({{{1, 2}, {1, 2}}, {{5, 5}, {6, 6}}}), "ExpandBackward0"},
  });
  // clang-format on
}

TEST_CASE("views of some elements have the right values and derivatives", "[table]") {
  const Tensor m = counting({2, 3});
  const Tensor v = counting({5});
  // clang-format off
  check_ops({
      {"slice", [](In x) { return x.slice(1, -3, 9, 2); }, {m}, gives({{1, 3}, {4, 6}}), "SliceBackward0"},
      {"narrow", [](In x) { return x.narrow(1, -2, 2); }, {m}, gives({{2, 3}, {5, 6}}), "SliceBackward0"},
      {"select", [](In x) { return x.select(1, -1); }, {m}, gives({3, 6}), "SelectBackward0"},
      {"[]", [](In x) { return x[1][tensor(2)]; }, {m}, gives(6), "SelectBackward0"},
      {"diagonal", [](In x) { return x.diagonal(-1, 1, 0); }, {m}, gives({2, 6}), "DiagonalBackward0"},
      {"unfold", [](In x) { return x.unfold(0, 3, 2); }, {v}, gives({{1, 2, 3}, {3, 4, 5}}), "UnfoldBackward0"},
      {"as_strided", [](In x) { return x.as_strided({2, 2}, {1, 1}, 1); }, {v}, gives({{2, 3}, {3, 4}}),
       "AsStridedBackward0", {}, kSkipStrided},
      {"split", [](In x) { return x.split(3); }, {v}, gives_all({{1, 2, 3}, {4, 5}}), "SplitBackward0"},
      {"split_with_sizes", [](In x) { return x.split_with_sizes({2, 3}); }, {v}, gives_all({{1, 2}, {3, 4, 5}}),
       "SplitWithSizesBackward0"},
      {"chunk", [](In x) { return x.chunk(2); }, {v}, gives_all({{1, 2, 3}, {4, 5}}), "SplitBackward0"},
      {"every chunk at once", [](In x) { const Tensors c = x.chunk(3, 1); return (c[0] * c[1] - c[2]).flatten(); },
       {m}, gives({-1, 14})},
      {"unbind", [](In x) { return x.unbind(1); }, {m}, gives_all({{1, 4}, {2, 5}, {3, 6}}), "UnbindBackward0"},
      {"every row at once", [](In x) { const Tensors rows = x.unbind(); return rows[0] * rows[1]; }, {m},
       gives({4, 10, 18})},
  });
  // clang-format on
}

TEST_CASE("rearrangements have the right values and derivatives", "[table]") {
  const Tensor m = counting({2, 3});
  const Tensor a = counting({2});
  const Tensor b = reals({5, 6});
  // clang-format off
  check_ops({
      {"cat", [](In x, In y) { return cat({x, y}, -1); }, {m, b.view({2, 1})}, gives({{1, 2, 3, 5}, {4, 5, 6, 6}}),
       "CatBackward0"},
      {"concat", [](In x, In y) { return concat({x, y, x}); }, {a, b}, gives({1, 2, 5, 6, 1, 2}), "CatBackward0"},
      {"stack", [](In x, In y) { return stack({x, y}, 1); }, {a, b}, gives({{1, 5}, {2, 6}}), "StackBackward0"},
      {"hstack", [](In x, In y) { return hstack({x, y}); }, {a, reals(7)}, gives({1, 2, 7}), "CatBackward0"},
      {"vstack", [](In x, In y) { return vstack({x, y}); }, {a, b}, gives({{1, 2}, {5, 6}}), "CatBackward0"},
      {"repeat", [](In x) { return x.repeat({2, 2}); }, {a}, gives({{1, 2, 1, 2}, {1, 2, 1, 2}}), "RepeatBackward0"},
      {"tile", [](In x) { return x.tile({2}); }, {counting({2, 1})}, gives({{1, 1}, {2, 2}}), "RepeatBackward0"},
      {"repeat_interleave", [](In x) { return x.repeat_interleave(2); }, {a}, gives({1, 1, 2, 2}), "ViewBackward0"},
      {"flip", [](In x) { return x.flip({-1}); }, {m}, gives({{3, 2, 1}, {6, 5, 4}}), "FlipBackward0"},
      {"flip both", [](In x) { return x.flip({0, 1}); }, {m}, gives({{6, 5, 4}, {3, 2, 1}}), "FlipBackward0"},
      {"roll", [](In x) { return x.roll({1, -4}, {0, 1}); }, {m}, gives({{5, 6, 4}, {2, 3, 1}}), "RollBackward0"},
      {"roll as if flat", [](In x) { return x.roll(1); }, {m}, gives({{6, 1, 2}, {3, 4, 5}}), "RollBackward0"},
      {"tril", [](In x) { return x.tril(); }, {m}, gives({{1, 0, 0}, {4, 5, 0}}), "TrilBackward0",
       [](In x) { return x.tril_(); }},
      {"triu", [](In x) { return x.triu(1); }, {m}, gives({{0, 2, 3}, {0, 0, 6}}), "TriuBackward0",
       [](In x) { return x.triu_(1); }},
      {"diag of a matrix", [](In x) { return x.diag(1); }, {m}, gives({2, 6}), "DiagonalBackward0_copy"},
      {"diag of a vector", [](In x) { return x.diag(); }, {a}, gives({{1, 0}, {0, 2}}), "DiagEmbedBackward0"},
      {"diag_embed", [](In x) { return x.diag_embed(-1); }, {a}, gives({{0, 0, 0}, {1, 0, 0}, {0, 2, 0}}),
       "DiagEmbedBackward0"},
      {"constant_pad_nd", [](In x) { return constant_pad_nd(x, {-1, 1, 1, -1}, 9); }, {m},
       gives({{9, 9, 9}, {2, 3, 9}}), "ConstantPadNdBackward0"},
  });
  // clang-format on
}

TEST_CASE("ops give views or copies, with LibTorch's strides") {
  const Tensor m = counting({3, 4});
  const Tensor turned = m.t();
  const Tensor image = counting({2, 3, 2, 2}).contiguous(MemoryFormat::ChannelsLast);
  const auto check = [](const char* name, In source, In result, bool is_view, const Sizes& strides) {
    INFO(name);
    CHECK(result.is_alias_of(source) == is_view);
    CHECK(result.is_view() == is_view);
    CHECK(result.strides().vec() == strides);
  };
  check("reshape", m, m.reshape({2, 6}), true, {6, 1});
  check("reshape within a run", m, turned.reshape({2, 2, 3}), true, {2, 1, 4});
  check("reshape across runs", m, turned.reshape({2, 6}), false, {6, 1});
  check("slice", m, m.slice(1, 1, 4, 2), true, {4, 2});
  check("slice past the end", m, m.slice(0, 0, 2, 9), true, {36, 1});
  check("expand", m, m[0].expand({2, 4}), true, {0, 1});
  check("diagonal", m, m.diagonal(), true, {5});
  check("unfold", m, m.unfold(1, 2, 2), true, {4, 2, 1});
  check("chunk", m, m.chunk(2, 1)[1], true, {4, 1});
  check("diag", m, m.diag(), false, {1});
  check("repeat once", m, turned.repeat({1, 1}), false, {3, 1});
  check("roll by nothing", m, m.roll(0, 0), false, {4, 1});
  check("cat of one", m, cat({turned}), false, {3, 1});
  check("flip", m, turned.flip({0}), false, {1, 4});
  check("crop", m, constant_pad_nd(turned, {-1, 0}), false, {1, 4});
  check("cat of images", image, cat({image, image}, 1), false, {24, 1, 12, 6});
  check("padded image", image, constant_pad_nd(image, {1, 0}), false, {18, 1, 9, 3});
  CHECK(m.flatten(1).is_same(m));
  CHECK_SAME(m.slice(0, 1, 3, INT64_MAX), reals({{5, 6, 7, 8}}));
}

TEST_CASE("a shifted copy of a tensor's own rows shifts them by one", "[table]") {
  const Tensor x = counting({4, 2});
  const Tensor earlier = x.slice(0, 0, -1);
  x.slice(0, 1) = GENERATE(true, false) ? earlier.clone() : earlier;
  CHECK_SAME(x, reals({{1, 2}, {1, 2}, {3, 4}, {5, 6}}));

  constexpr auto shifted = [](In input) {
    const Tensor y = input * 1;
    y.slice(0, 1) = y.slice(0, 0, -1).clone();
    return y;
  };
  check_ops({{"shift", shifted, {counting({4})}, gives({1, 1, 2, 3}), "torch::autograd::CopySlices"}});
}

TEST_CASE("views and rearrangements take empty and 0-dim tensors") {
  const Tensor none = empty({0, 3}, kFloat64).requires_grad_();
  CHECK(none.reshape({-1, 1, 3}).sizes().vec() == Sizes{0, 1, 3});
  CHECK(none.chunk(2).size() == 2);
  CHECK(none.unbind().empty());
  CHECK(none.flip({0}).roll(1, 0).tril().repeat({2, 2}).sizes().vec() == Sizes{0, 6});
  CHECK_SAME(cat({none, counting({1, 3}), empty({0})}), counting({1, 3}));
  constant_pad_nd(none, {0, 0, 1, 1}).sum().backward();
  CHECK_SAME(none.grad(), none);

  const Tensor one = reals(7);
  CHECK_SAME(one.t().transpose(0, -1).squeeze(0).flip({0}).roll(1), one);
  CHECK_SAME(stack({one, one}), reals({7, 7}));
}

TEST_CASE("joining promotes dtypes, and each gradient keeps its own") {
  const Tensor narrow = ones({1}, kFloat32).requires_grad_();
  const Tensor joined = cat({narrow, reals({2}), tensor({3})});
  CHECK_SAME(joined, reals({1, 2, 3}));
  joined.backward(reals({4, 5, 6}));
  CHECK_SAME(narrow.grad(), full({1}, 4, kFloat32));
  CHECK(stack({tensor(true), tensor(2, kUInt8)}).dtype() == kUInt8);
}

TEST_CASE("a view or rearrangement that does not fit names the real shapes") {
  const Tensor m = counting({2, 3});
  CHECK_ERROR(m.view({4, -1}), "view: cannot arrange the 6 elements of shape [2, 3] as [4, -1]");
  CHECK_ERROR(m.t().view({6}), "view: shape [3, 2] with strides [1, 3] cannot be viewed as [6]");
  CHECK_ERROR(m.reshape({-1, -1}), "reshape: the shape [-1, -1] is invalid");
  CHECK_ERROR(m.reshape({INT64_MAX, 2}), "reshape:");
  CHECK_ERROR(m.transpose(0, 2), "transpose: dimension 2 is out of range for shape [2, 3]");
  CHECK_ERROR(m.permute({1, 1}), "permute: dimension 1 of shape [2, 3] appears twice");
  CHECK_ERROR(m.unsqueeze(3), "unsqueeze: cannot add dimension 3 to shape [2, 3]");
  CHECK_ERROR(m.expand({4, 3}), "expand: cannot expand shape [2, 3] to [4, 3]");
  CHECK_ERROR(m[2], "select: index 2 is out of range for dimension 0 of shape [2, 3]");
  CHECK_ERROR(m.narrow(1, 2, 2), "narrow: cannot take 2 elements from index 2 of dimension 1 of shape [2, 3]");
  CHECK_ERROR(m.slice(0, 0, 2, -1), "slice: the step must be positive, but is -1");
  CHECK_ERROR(reals(1).slice(), "slice: a 0-dim tensor has no dimension 0");
  CHECK_ERROR(m.split_with_sizes({1, 1}, 1), "[1, 1] are not lengths that add up to dimension 1 of shape [2, 3]");
  CHECK_ERROR(m.chunk(0), "chunk: the number of chunks must be positive");
  CHECK_ERROR(m.unfold(1, 4, 1), "unfold: cannot take windows of 4 at steps of 1 from dimension 1 of shape [2, 3]");
  CHECK_ERROR(m.as_strided({2, 3}, {3, 1}, 1), "do not fit a storage of 6 elements");
  CHECK_ERROR(cat({m, m.t()}), "cat: cannot join [2, 3] and [3, 2] (tensor 1) along dimension 0");
  CHECK_ERROR(cat(Tensors()), "cat: the list of tensors is empty");
  CHECK_ERROR(stack({m, m[0]}), "stack: tensor 1 has shape [3], but tensor 0 has shape [2, 3]");
  CHECK_ERROR(stack({m, Tensor()}), "stack:");
  CHECK_ERROR(m.repeat({2}), "repeat: expected a count of 0 or more for each dimension of [2, 3], but got [2]");
  CHECK_ERROR(m[0].tril(), "tril: expected a matrix or a batch of them, but got shape [3]");
  CHECK_ERROR(constant_pad_nd(m, {-2, -2}), "constant_pad_nd: [-2, -2] crops more than shape [2, 3] has");
}

}  // namespace
}  // namespace astern::test
