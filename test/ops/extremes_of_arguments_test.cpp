// Integers and shapes at the ends of their ranges. Under the sanitisers, these also find arithmetic that overflows.
#include <cmath>
#include <string_view>

#include "astern/astern.h"
#include "test/support/catch.h"

namespace astern::test {
namespace {

namespace F = nn::functional;
namespace samplers = data::samplers;
namespace rnn = nn::utils::rnn;

constexpr int64_t two_to(int power) { return int64_t{1} << power; }

/// A valid size, but no memory holds that many elements.
constexpr int64_t kVast = two_to(50);

template <class Argument>
struct Row {
  std::string_view op;
  void (*call)(const Argument&);
};

#define ROW(op, ...) {op, [](const auto& n) { finish((__VA_ARGS__)); }}

template <class Result>
void finish(const Result& result) {
  if constexpr (std::is_same_v<Result, Tensor>) {
    if (result.requires_grad() && result.numel() < 1000) result.backward(ones_like(result));
  }
}

template <class Argument>
void check_row(const Row<Argument>& row, const Argument& argument) {
  const std::string error = error_of([&] { row.call(argument); });
  CAPTURE(row.op, error);
  CHECK((error == "no error" || error.starts_with(row.op) || error.starts_with("out of memory")));
}

void check_rows(IntArrayRef extremes, ArrayRef<Row<int64_t>> rows) {
  for (const int64_t n : extremes) {
    CAPTURE(n);
    for (const Row<int64_t>& row : rows) check_row(row, n);
  }
}

Tensor x(IntArrayRef sizes = {2, 3}) { return ones(sizes).requires_grad_(); }
Tensor image() { return x({1, 4, 4, 4}); }
Tensor volume() { return x({1, 1, 2, 2, 2}); }
Tensor repeated(IntArrayRef sizes, const Scalar& value = 1.0) { return full({}, value).expand(sizes); }
Tensor list(int64_t element) { return full({2}, element); }

TEST_CASE("an extreme size gives a result or a refusal that names the op") {
  // clang-format off
  check_rows({INT64_MIN, -two_to(62), -two_to(32), -1, 0, kVast, two_to(56), two_to(62), INT64_MAX}, {
      ROW("empty", empty({n})),
      ROW("empty_strided", empty_strided({2, n}, {n, 1})),
      ROW("empty_strided", empty_strided({2, 0}, {n, n}).clone()),
      ROW("zeros", zeros({0, n, n})),
      ROW("resize_", ones({2}).resize_({n})),
      ROW("resize_", ones({2}).as_strided({0}, {1}, two_to(56)).resize_({n})),
      ROW("arange", arange(n)),
      ROW("arange", arange(n, INT64_MAX)),
      ROW("linspace", linspace(0, 1, n)),
      ROW("logspace", logspace(0, 1, n)),
      ROW("eye", eye(n, 1)),
      ROW("rand", rand({n})),
      ROW("randn", randn({n})),
      ROW("randperm", randperm(n)),
      ROW("multinomial", multinomial(ones({2, 3}), n, true)),
      ROW("repeat", x().repeat({n, 1})),
      ROW("repeat_interleave", x().repeat_interleave(n, 0)),
      ROW("repeat_interleave", x().repeat_interleave(list(n), 0)),
      ROW("diag_embed", x().diag_embed(n)),
      ROW("constant_pad_nd", constant_pad_nd(x(), {n, n})),
      ROW("one_hot", one_hot(list(0), n)),
      ROW("one_hot", one_hot(list(n))),
      ROW("histc", histc(ones({2}), n)),
      ROW("bincount", bincount(list(0), nullopt, n)),
      ROW("bincount", bincount(list(n))),
      ROW("local_response_norm", F::local_response_norm(image(), n)),
      ROW("pad_packed_sequence", rnn::pad_packed_sequence(rnn::pack_sequence({x()}), false, 0, n)),
      ROW("Linear", nn::Linear(n, 2)),
      ROW("Bilinear", nn::Bilinear(2, n, 2)),
      ROW("Conv2d", nn::Conv2d(n, 2, 3)),
      ROW("Embedding", nn::Embedding(n, 2)),
      ROW("LayerNorm", nn::LayerNorm(nn::LayerNormOptions({n}))),
      ROW("normalisation", nn::BatchNorm1d(n)),
      ROW("LSTM", nn::LSTM(n, 2)),
      ROW("recurrent cell", nn::GRUCell(n, 2)),
      ROW("MultiheadAttention", nn::MultiheadAttention(nn::MultiheadAttentionOptions(2, 1).kdim(n))),
      ROW("Sampler", samplers::SequentialSampler(n).next(n)),
      ROW("DistributedSampler", samplers::DistributedRandomSampler(n, 2)),
      ROW("DistributedSampler", samplers::DistributedRandomSampler(3, n)),
  });
  // clang-format on
}

TEST_CASE("any other extreme integer gives a result or a refusal that names the op") {
  // clang-format off
  check_rows({INT64_MIN, -two_to(62), INT32_MIN, -1, 0, INT32_MAX, two_to(32), two_to(56), two_to(62), INT64_MAX}, {
      ROW("view", x().view({n, n, -1})),
      ROW("reshape", x({0}).reshape({n, -1})),
      ROW("unflatten", x().unflatten(1, {n, -1})),
      ROW("flatten", x().flatten(n, n)),
      ROW("unsqueeze", x().unsqueeze(n)),
      ROW("transpose", x().transpose(0, n)),
      ROW("movedim", x().movedim(0, n)),
      ROW("expand", x().expand({n, n, 2, 3})),
      ROW("slice", x().slice(1, n, n)),
      ROW("slice", x().slice(0, 1, 2, n).slice(0, 0, 1, n).slice(0, 1)),
      ROW("narrow", x().narrow(1, n, 1)),
      ROW("narrow", x().narrow(1, n, n)),
      ROW("select", x().select(1, n)),
      ROW("diagonal", x().diagonal(n)),
      ROW("unfold", x().unfold(1, 2, n)),
      ROW("unfold", x().unfold(1, n, 1)),
      ROW("split", x().split(n)),
      ROW("split_with_sizes", x().split_with_sizes({n, n, 2})),
      ROW("chunk", x({0}).chunk(n)),
      ROW("chunk", repeated({kVast}).chunk(n)),
      ROW("tensor_split", x().tensor_split(n)),
      ROW("as_strided", x().as_strided({1, 1}, {n, n}).diagonal()),
      ROW("as_strided", x().as_strided({0}, {n}, n)),
      ROW("as_strided", x().as_strided({n, 2}, {n, 1})),
      ROW("roll", x().roll(n, 1)),
      ROW("rot90", x().rot90(n)),
      ROW("tril", x().tril(n)),
      ROW("diag", x().diag(n)),
      ROW("constant_pad_nd", constant_pad_nd(x({0, 2}), {n, n})),
      ROW("arange", arange(INT64_MIN, INT64_MIN + 2, n)),
      ROW("randint", randint(n, INT64_MAX, {2})),
      ROW("randint", randint(INT64_MIN, n, {2})),
      ROW("sum", x().sum(n)),
      ROW("softmax", x().softmax(n)),
      ROW("cumsum", x().cumsum(n)),
      ROW("diff", x().diff(n)),
      ROW("diff", x({0, kVast}).diff(n)),
      ROW("topk", x().topk(n)),
      ROW("kthvalue", x().kthvalue(n)),
      ROW("round", round(x(), n)),
      ROW("pow", list(3).pow(n)),
      ROW("index_select", x().index_select(1, list(n))),
      ROW("index_add", x().index_add(0, list(n), x())),
      ROW("index_fill", x().index_fill(0, list(n), 1)),
      ROW("gather", x({3}).gather(0, list(n))),
      ROW("scatter", x({3}).scatter(0, list(n), 1)),
      ROW("take", x().take(list(n))),
      ROW("index", x().index({list(n), list(n)})),
      ROW("index", ones({2, 3}).index_put_({list(n)}, 1)),
      ROW("embedding", embedding(x(), list(n))),
      ROW("embedding", embedding(x(), list(0), n)),
      ROW("embedding_bag", F::embedding_bag(list(0), x(), F::EmbeddingBagFuncOptions().offsets(list(n)))),
      ROW("nll_loss", nll_loss(x(), list(n))),
      ROW("nll_loss", nll_loss(x(), list(n), {}, Reduction::Sum, n)),
      ROW("multi_margin_loss", multi_margin_loss(x(), list(n))),
      ROW("max_unpool2d", max_unpool2d(x({1, 1, 2}), list(n).view({1, 1, 2}), {2, 2})),
      ROW("max_unpool2d", max_unpool2d(x({1, 1, 2}), list(0).view({1, 1, 2}), {n, n})),
      ROW("conv2d", conv2d(image(), x({2, 4, 2, 2}), {}, n)),
      ROW("conv2d", conv2d(image(), x({2, 4, 2, 2}), {}, 1, n)),
      ROW("conv2d", conv2d(image(), x({2, 4, 2, 2}), {}, n, n, n)),
      ROW("conv2d", conv2d(image(), x({2, 4, 1, 1}), {}, 1, 0, n)),
      ROW("conv2d", conv2d(image(), x({2, 4, 3, 3}), {}, 1, "same", n)),
      ROW("conv2d", conv2d(image(), x({2, 4, 2, 2}), {}, 1, 0, 1, n)),
      ROW("conv_transpose3d", conv_transpose3d(volume(), volume(), {}, n)),
      ROW("conv_transpose3d", conv_transpose3d(volume(), volume(), {}, n, n, 0, 1, n)),
      ROW("max_pool2d", max_pool2d(image(), 2, n, 1, 1, true)),
      ROW("max_pool2d", max_pool2d(image(), 1, 1, 0, n)),
      ROW("max_pool3d", max_pool3d(volume(), n, 1, n / 2)),
      ROW("avg_pool3d", avg_pool3d(volume(), n, n, n / 2)),
      ROW("avg_pool2d", avg_pool2d(image(), 2, n, 1, true, false, n)),
      ROW("adaptive_avg_pool3d", adaptive_avg_pool3d(volume(), n)),
      ROW("adaptive_max_pool2d", adaptive_max_pool2d(image(), n)),
      ROW("im2col", im2col(image(), 2, n, n, n)),
      ROW("col2im", col2im(x({1, 1, 1}), n, 1, 1, 0, n)),
      ROW("pixel_shuffle", pixel_shuffle(image(), n)),
      ROW("pixel_unshuffle", pixel_unshuffle(image(), n)),
      ROW("pad", pad(volume(), {n, n, n, n, n, n}, "replicate")),
      ROW("pad", pad(image(), {n, 1, 0, 0}, "circular")),
      ROW("upsample_bicubic2d", upsample_bicubic2d(image(), n, false)),
      ROW("upsample_nearest2d", upsample_nearest2d(image(), 3, 1 / static_cast<double>(n), n)),
      ROW("group_norm", group_norm(x({2, 0, 2}), n)),
      ROW("Conv2d", nn::Conv2d(nn::Conv2dOptions(2, 2, n).groups(n))),
      ROW("LSTM", nn::LSTM(2, n)),
      ROW("GRU", nn::GRU(nn::GRUOptions(2, 2).num_layers(n))),
      ROW("recurrent cell", nn::LSTMCell(2, n)),
      ROW("MultiheadAttention", nn::MultiheadAttention(n, 1)),
      ROW("MultiheadAttention", nn::MultiheadAttention(2, n)),
      ROW("transformer", nn::TransformerEncoder(nn::TransformerEncoderLayer(2, 1), n)),
      ROW("pack_padded_sequence", rnn::pack_padded_sequence(x({2, 2}), list(n))),
  });
  // clang-format on
}

TEST_CASE("a vast shape over few elements gives a result or a refusal that names the op") {
  // clang-format off
  const Row<Tensor> rows[] = {
      ROW("clone", n.clone()),
      ROW("add", n + n.unsqueeze(-1).unsqueeze(-1)),
      ROW("stack", stack(std::vector(128, n))),
      ROW("cat", cat(std::vector(128, n), 1)),
      ROW("unbind", n.unbind(1)),
      ROW("unfold", n.unfold(1, n.size(1) / 2, 1)),
      ROW("flip", n.flip({0, 1})),
      ROW("roll", n.roll(1, 1)),
      ROW("triu", n.triu()),
      ROW("diag_embed", n.diag_embed()),
      ROW("repeat", n.repeat({128, 128})),
      ROW("mm", n.t().mm(n)),
      ROW("mm", n.mm(n.t())),
      ROW("kron", kron(n, n)),
      ROW("cumsum", n.cumsum(1)),
      ROW("cummax", n.cummax(1)),
      ROW("sort", n.sort(1)),
      ROW("nonzero", n.nonzero()),
      ROW("dropout", dropout(n, 0.5, true)),
      ROW("sum", n.sum()),
      ROW("topk", n.topk(1)),
      ROW("histc", histc(n, 2, 0, 1)),
      ROW("scaled_dot_product_attention", scaled_dot_product_attention(n.view({-1, 1}), n.view({-1, 1}), n.view({-1, 1}))),
      ROW("max_pool1d", max_pool1d(n.unsqueeze(1), 2)),
      ROW("pack_padded_sequence", rnn::pack_padded_sequence(n.view({-1, 1}), full({1}, n.numel()))),
      ROW("embedding_bag", F::embedding_bag(repeated({n.numel()}, 0), x(), F::EmbeddingBagFuncOptions().offsets(list(0)))),
  };
  // clang-format on
  for (const Tensor& input : {x({0, kVast}), x({kVast, 0}), repeated({1, kVast}), repeated({2, kVast})}) {
    CAPTURE(input.sizes().vec());
    for (const Row<Tensor>& row : rows) check_row(row, input);
  }
}

TEST_CASE("an op that would read too many elements says so under its own name") {
  // clang-format off
  const Row<Tensor> rows[] = {
      ROW("argmax", n.argmax()),
      ROW("min", n.min(1)),
      ROW("var", n.var(1)),
      ROW("norm", n.norm(2)),
      ROW("logsumexp", n.logsumexp(1)),
      ROW("softmax", n.softmax(1)),
      ROW("matmul", n.matmul(n.t())),
      ROW("linear", linear(n, n)),
      ROW("group_norm", group_norm(n, 1)),
      ROW("layer_norm", layer_norm(n, kVast)),
      ROW("mse_loss", mse_loss(n, n)),
      ROW("huber_loss", huber_loss(n, n)),
      ROW("binary_cross_entropy", binary_cross_entropy(n, n)),
      ROW("cross_entropy", cross_entropy_loss(n, list(0))),
  };
  // clang-format on
  for (const Row<Tensor>& row : rows) {
    const std::string error = error_of([&] { row.call(repeated({2, kVast})); });
    CAPTURE(row.op, error);
    CHECK(error.starts_with(std::string(row.op) + ": 2251799813685248 elements are too many"));
  }
}

TEST_CASE("extreme arguments that have a result give the right one") {
  const Tensor line = arange(3);
  CHECK(line.roll(INT64_MIN).equal(tensor({2, 0, 1})));
  CHECK(line.slice(0, INT64_MIN, INT64_MAX, INT64_MAX).equal(tensor({0})));
  CHECK(arange(INT64_MIN, INT64_MAX, INT64_MAX).equal(tensor({INT64_MIN, int64_t{-1}, INT64_MAX - 1})));
  CHECK(floor_divide(list(INT64_MIN), -1).equal(list(INT64_MIN)));
  CHECK(remainder(list(INT64_MIN), -1).equal(list(0)));
  CHECK(empty({0, kVast}).diff(kVast - 2).sizes() == IntArrayRef({0, 2}));
  CHECK(line.diff(INT64_MAX).sizes() == IntArrayRef({0}));

  const Tensor leaf = x();
  leaf.as_strided({0}, {1}, kVast).sum().backward();
  CHECK(leaf.grad().equal(zeros({2, 3})));
}

TEST_CASE("views of views do not push a stride or an offset out of range") {
  Tensor one = ones({1}), none = empty({0});
  for (int i = 0; i < 200; ++i) {
    one = one.unsqueeze(0).diagonal();
    none = none.view({0, two_to(56)}).slice(1, two_to(56));
  }
  CHECK(one.stride(0) <= two_to(56));
  CHECK(none.storage_offset() <= two_to(56));
  CHECK((one + one).item<int>() == 2);
  CHECK(none.add_(1).numel() == 0);
}

TEST_CASE("generated code refuses extreme indices and a zero divisor") {
  auto pick =
      compile([](const Tensor& from, const Tensor& at) { return (from * 2).index({at + 0}).sum(); }, {.frozen = true});
  auto put = compile([](const Tensor& into, const Tensor& at) { return into.index_add_(0, at + 0, ones({2})); },
                     {.frozen = true});
  auto divide =
      compile([](const Tensor& a, const Tensor& b) { return floor_divide(a, b) + remainder(a, b); }, {.frozen = true});
  const Tensor target = zeros({3});
  CHECK(pick(ones({3}), list(-1)).item<int>() == 4);
  CHECK(put(target, list(0)).equal(tensor({2.0, 0.0, 0.0})));
  for (const int64_t index : {INT64_MIN, -two_to(32), two_to(32), two_to(62), INT64_MAX}) {
    CHECK_ERROR(pick(ones({3}), list(index)), "out of range");
    CHECK_ERROR(put(target, list(index)), "out of range");
  }
  CHECK(target.equal(tensor({2.0, 0.0, 0.0})));
  CHECK(divide(list(INT64_MIN), list(-1)).equal(list(INT64_MIN)));
  CHECK_ERROR(divide(list(1), list(0)), "by zero");
}

TEST_CASE("a count that would wrap around is refused") {
  CHECK_ERROR(arange(3).repeat_interleave(tensor({INT64_MAX, INT64_MAX, int64_t{3}})), "their sum is too large");
  CHECK_ERROR(arange(INT64_MAX, INT64_MAX - 2), "arange: cannot go from");
  CHECK_ERROR(arange(1e19, 2e19, 5e18, kInt64), "arange: the value");
  CHECK_ERROR(arange(0, HUGE_VAL), "arange: cannot go from");
  CHECK_ERROR(floor_divide(list(1), list(0)), "by zero");
  CHECK_ERROR(data::datasets::TensorDataset(x()).get(SIZE_MAX), "TensorDataset: index");
  CHECK_ERROR(samplers::DistributedSequentialSampler(SIZE_MAX, 2).next(1), "the size must be at most");
}

}  // namespace
}  // namespace astern::test
