// The rules that pointwise ops share: promotion, broadcasting, layouts, writing in place, and special values.
#include <cmath>
#include <limits>

#include "test/support/backends.h"
#include "test/support/op_table.h"

namespace astern::test {
namespace {

constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// The gradient of the sum of `op`'s result, for one of its inputs.
Tensor gradient(const OpFunction& op, const std::vector<TensorData>& values, size_t input = 0) {
  Tensors inputs;
  for (const TensorData& value : values) inputs.push_back(reals(value).requires_grad_());
  op(inputs)[0].sum().backward();
  return inputs[input].grad();
}

TEST_CASE("the higher kind wins, and within a kind dimensions beat a 0-dim tensor, which beats a number") {
  struct Row {
    Dtype a, b, with_dimensions, with_zero_dim;
  };
  for (const Row& row : std::vector<Row>{{kBool, kBool, kBool, kBool},
                                         {kBool, kUInt8, kUInt8, kUInt8},
                                         {kUInt8, kInt32, kInt32, kUInt8},
                                         {kInt32, kInt64, kInt64, kInt32},
                                         {kInt64, kBool, kInt64, kInt64},
                                         {kInt64, kFloat32, kFloat32, kFloat32},
                                         {kUInt8, kFloat64, kFloat64, kFloat64},
                                         {kFloat32, kFloat64, kFloat64, kFloat32},
                                         {kFloat64, kInt32, kFloat64, kFloat64}}) {
    CAPTURE(row.a, row.b);
    CHECK_SAME(ones({2}, row.a) * ones({2}, row.b), ones({2}, row.with_dimensions));
    CHECK_SAME(ones({2}, row.b) * ones({2}, row.a), ones({2}, row.with_dimensions));
    CHECK_SAME(ones({2}, row.a) * ones({}, row.b), ones({2}, row.with_zero_dim));
    CHECK(result_type(ones({}, row.a), ones({}, row.b)) == row.with_dimensions);
  }
  CHECK_SAME(tensor(200, kUInt8) + 100, tensor(44, kUInt8));
  CHECK_SAME(tensor(true) + 1, tensor(2));
  CHECK_SAME(tensor(1) + 0.5, tensor(1.5));
  CHECK_SAME(reals(1) * 0.1, reals(0.1));
  CHECK_SAME(where(tensor({true, false}), 1, 0.5), tensor({1.0, 0.5}));
}

TEST_CASE("integers become floating-point only where the result needs it") {
  const Tensor x = tensor({1, 4}, kInt32);
  CHECK_SAME(x / 2, tensor({0.5, 2.0}));
  CHECK_SAME(x.sqrt(), tensor({1.0, 2.0}));
  CHECK_SAME(x.pow(0.5), tensor({1.0, 2.0}));
  CHECK_SAME(x.clamp(1.5), tensor({1.5, 4.0}));
  CHECK_SAME(x.pow(3), tensor({1, 64}, kInt32));
  CHECK_SAME(x.floor(), x);
  CHECK_SAME(x.masked_fill(x > 1, 2.9), tensor({1, 2}, kInt32));
}

TEST_CASE("integer arithmetic is exact and rounds as asked") {
  const Tensor a = tensor({7, -7, 7, -7});
  const Tensor b = tensor({2, 2, -2, -2});
  CHECK_SAME(div(a, b, "trunc"), tensor({3, -3, -3, 3}));
  CHECK_SAME(div(a, b, "floor"), tensor({3, -4, -4, 3}));
  CHECK_SAME(a % b, tensor({1, 1, -1, -1}));
  CHECK_SAME(fmod(a, b), tensor({1, -1, 1, -1}));
  CHECK_SAME(pow(tensor({3, -1, 2, 1}), tensor({39, -3, -1, -5})), tensor({4052555153018976267, -1, 0, 1}));
  CHECK_SAME(tensor(int64_t{1} << 62) + 1, tensor((int64_t{1} << 62) + 1));
}

TEST_CASE("comparisons, logic and bits work element by element") {
  const Tensor a = tensor({1.0, 2.0, 3.0, kNan});
  const auto truths = [](const TensorData& values) { return tensor(values, kBool); };
  CHECK_SAME(a == 2, truths({0, 1, 0, 0}));
  CHECK_SAME(a != 2, truths({1, 0, 1, 1}));
  CHECK_SAME(a < 2, truths({1, 0, 0, 0}));
  CHECK_SAME(a <= 2, truths({1, 1, 0, 0}));
  CHECK_SAME(2 < a, truths({0, 0, 1, 0}));
  CHECK_SAME(2 <= a, truths({0, 1, 1, 0}));
  CHECK_SAME(tensor({1, 2}) < 1.5, truths({1, 0}));

  const Tensor p = tensor({0.0, 0.0, 0.5, kNan});
  const Tensor q = tensor({0, 2, 0, 2});
  CHECK_SAME(p.logical_and(q), truths({0, 0, 0, 1}));
  CHECK_SAME(p.logical_or(q), truths({0, 1, 1, 1}));
  CHECK_SAME(p.logical_xor(q), truths({0, 1, 1, 0}));
  CHECK_SAME(p.clone().logical_not_(), tensor({1.0, 1.0, 0.0, 0.0}));

  const Tensor bits = tensor({12, -12});
  CHECK_SAME(bits & 10, tensor({8, 0}));
  CHECK_SAME(bits | 10, tensor({14, -2}));
  CHECK_SAME(bits ^ 10, tensor({6, -2}));
  CHECK_SAME(~bits, tensor({-13, 11}));
  CHECK_SAME(bits.bitwise_left_shift(2), tensor({48, -48}));
  CHECK_SAME(bits.clone().bitwise_right_shift_(64), tensor({0, -1}));

  const Tensor special = tensor({1.0, kInf, -kInf, kNan});
  CHECK_SAME(special.isnan(), truths({0, 0, 0, 1}));
  CHECK_SAME(special.isinf(), truths({0, 1, 1, 0}));
  CHECK_SAME(special.isfinite(), truths({1, 0, 0, 0}));
  CHECK_SAME(special.isclose(tensor({1.000001, kInf, kInf, kNan})), truths({1, 1, 0, 0}));
  CHECK(special.allclose(special, 0, 0, true));
  CHECK_FALSE(special.equal(special));
  CHECK_FALSE(ones({2}).equal(ones({1})));
}

TEST_CASE("operands broadcast, and each gradient has its operand's shape and dtype") {
  CHECK_SAME(tensor({{1}, {2}}) + tensor({10, 20}), tensor({{11, 21}, {12, 22}}));
  on_every_backend([] {
    const Tensor column = tensor({{1.0}, {2.0}}, requires_grad());
    const Tensor row = reals({1, 2, 3}).requires_grad_();
    (column * row).sum().backward();
    CHECK_SAME(column.grad(), tensor({{6.0}, {6.0}}));
    CHECK_SAME(row.grad(), reals({3, 3, 3}));

    const Tensor factor = ones({3}, requires_grad());
    gelu(zeros({0, 1}) * factor).sum().backward();
    CHECK_SAME(factor.grad(), zeros({3}));

    const Tensor wide = reals({0.1}).requires_grad_();
    wide.to(kFloat32).mul_(wide).backward();
    CHECK_SAME(wide.grad(), reals({0.2}), 1e-7);
  });
}

TEST_CASE("a result is dense, in the memory order of its earliest operand that has one") {
  const Tensor rows = ones({2, 3});
  const Tensor columns = ones({3, 4}).slice(1, 0, 4, 2).t();
  const std::vector<OpFunction> ops{
      [](In a, In b) { return a + b; },      [](In a, In b) { return a.add(b, 2); },
      [](In a, In b) { return a >= b; },     [](In a, In b) { return a.lerp(b, b); },
      [](In a, In b) { return a.hypot(b); }, [](In a, In b) { return a.floor_divide(b); }};
  for (const OpFunction& op : ops) {
    CAPTURE(&op - ops.data());
    CHECK(op({rows, columns})[0].strides() == IntArrayRef{3, 1});
    CHECK(op({columns, rows})[0].strides() == IntArrayRef{1, 2});
    CHECK(op({ones({3}), columns})[0].strides() == IntArrayRef{1, 2});
  }
  for (const Tensor& result :
       {gelu(columns), columns.clone(), columns.to(kInt32), zeros_like(columns), rand_like(columns)}) {
    CHECK(result.strides() == IntArrayRef{1, 2});
  }
  CHECK(ones({1, 4}).t().exp().strides() == IntArrayRef{1, 1});
  CHECK(columns.masked_fill(columns > 0, 1).is_contiguous());
  CHECK(log_sigmoid(columns).is_contiguous());
  CHECK(pow(2, columns).is_contiguous());
  CHECK(ones({2, 3, 4, 5}).contiguous(MemoryFormat::ChannelsLast).relu().strides() == IntArrayRef{60, 1, 15, 3});
}

TEST_CASE("a conversion that has nothing to do gives the tensor itself") {
  const Tensor x = ones({2, 3});
  CHECK(x.to(kFloat32).is_same(x));
  CHECK(x.cpu().is_same(x));
  CHECK(x.contiguous().is_same(x));
  CHECK(dropout(x, 0.5, false).is_same(x));
  CHECK_FALSE(x.to(kFloat32, false, true).is_alias_of(x));
  CHECK_FALSE(x.t().contiguous().is_alias_of(x));
  CHECK_FALSE(x.pow(1).is_alias_of(x));
  CHECK_SAME(tensor({-1.9, 0.0, 0.5}).to(kInt64), tensor({-1, 0, 0}));
  CHECK_SAME(tensor({-0.0, 0.5, kNan}).type_as(tensor(true)), tensor({false, true, true}));
}

TEST_CASE("an in-place op counts as one change, which a saved tensor notices") {
  const std::vector<OpFunction> ops{[](In x) { return x.add_(1); },        [](In x) { return x.add_(x, 2); },
                                    [](In x) { return x.addcmul_(x, x); }, [](In x) { return x.clamp_(0, 1); },
                                    [](In x) { return x[0].zero_(); },     [](In x) { return x.eq_(1); },
                                    [](In x) { return x.normal_(); }};
  for (const OpFunction& op : ops) {
    CAPTURE(&op - ops.data());
    on_every_backend([&] {
      const Tensor x = ones({2});
      const Tensor loss = (ones({2}, requires_grad()) * x).sum();
      op({x});
      CHECK(x._version() == 1);
      CHECK_ERROR(loss.backward(), "modified by an inplace operation");
    });
  }
}

TEST_CASE("an in-place op reads overlapping operands as they were") {
  const Tensor x = counting({4});
  x.slice(0, 1) = x.slice(0, 0, 3);
  CHECK_SAME(x, reals({1, 1, 2, 3}));
  x.slice(0, 1).add_(x.slice(0, 0, 3), 10);
  CHECK_SAME(x, reals({1, 11, 12, 23}));
  x.sub_(x[0]);
  CHECK_SAME(x, reals({0, 10, 11, 22}));
}

TEST_CASE("an expanded tensor can be filled, but not changed in any other way") {
  const Tensor x = zeros({2, 1}).expand({2, 3});
  CHECK_SAME(x.fill_(2), full({2, 3}, 2.0));
  CHECK_ERROR(x.add_(1), "share one memory location");
}

TEST_CASE("an op with `out` writes there, and resizes only an empty tensor") {
  const Tensor out = empty({0}, kFloat64);
  const Tensor x = tensor({2.0, 4.0});
  CHECK_SAME(add_out(out, x, x, 2), reals({6, 12}));
  CHECK_SAME(sub_out(out, out, x), reals({4, 8}));
  CHECK_SAME(mul_out(out, out, x), reals({8, 32}));
  div_out(out, x, out);
  CHECK_SAME(out, reals({0.25, 0.125}));
  CHECK_ERROR(add_out(zeros({3}), x, x), "add_out: the result has shape [2]");
  CHECK_ERROR(mul_out(out, x, ones({2}, requires_grad())), "cannot be differentiated");
}

TEST_CASE("NaN, infinities and the sign of zero come through as in LibTorch") {
  const Dtype dtype = GENERATE(kFloat32, kFloat64);
  const auto of = [&](const TensorData& values) { return tensor(values, dtype); };
  const Tensor x = of({kNan, kInf, -kInf, -0.0, -1.0});
  CHECK_SAME(x * 0, of({kNan, kNan, kNan, -0.0, -0.0}));
  CHECK_SAME(x + 0, of({kNan, kInf, -kInf, 0.0, -1.0}));
  CHECK_SAME(x - x, of({kNan, kNan, kNan, 0.0, 0.0}));
  CHECK_SAME(-x, of({kNan, -kInf, kInf, 0.0, 1.0}));
  CHECK_SAME(x.reciprocal(), of({kNan, 0.0, -0.0, -kInf, -1.0}));
  CHECK_SAME(x.sqrt(), of({kNan, kInf, kNan, -0.0, kNan}));
  CHECK_SAME(x.pow(0), of({1, 1, 1, 1, 1}));
  CHECK_SAME(x.sign(), of({0, 1, -1, 0, -1}));
  CHECK_SAME(x.relu(), of({kNan, kInf, 0.0, -0.0, 0.0}));
  CHECK_SAME(x.maximum(of(-2)), of({kNan, kInf, -2.0, -0.0, -1.0}));
  CHECK_SAME(of(2).minimum(x), of({kNan, 2.0, -kInf, -0.0, -1.0}));
  CHECK_SAME(x.clamp(-0.5, 0.5), of({kNan, 0.5, -0.5, -0.0, -0.5}));
  CHECK_SAME(x.clamp(kNan, 1), full({5}, kNan, dtype));
  CHECK_SAME(x.hypot(of(kInf)), full({5}, kInf, dtype));
  CHECK_SAME(xlogy(0, x), of({kNan, 0.0, 0.0, 0.0, 0.0}));
  CHECK_SAME(of({kInf, -kInf}).logaddexp(of({kInf, -kInf})), of({kInf, -kInf}));
  CHECK_SAME(of({-0.5, 0.5, 1.5, 2.5}).round(), of({-0.0, 0.0, 2.0, 2.0}));
}

TEST_CASE("composed functions stay exact, or in range, where the plain formula would not") {
  CHECK_SAME(reals(1).floor_divide(0.1), reals(9));
  CHECK_SAME(reals({1000, 1e15}).log10(), reals({3, 15}));
  CHECK_SAME(reals({0x1p29, 0x1p-1000}).log2(), reals({29, -1000}));
  CHECK_SAME(reals(1e20).lerp(reals(1), 1), reals(1));
  CHECK_SAME(reals(3e200).hypot(reals(4e200)), reals(5e200), 1e-15);
  CHECK_SAME(reals(710).cosh(), reals(std::cosh(710.0)), 1e-14);
  CHECK_SAME(softplus(tensor(1000.0)), tensor(1000.0));
  CHECK_SAME(log_sigmoid(tensor(-1000.0)), tensor(-1000.0));
}

TEST_CASE("gradients at ties, bounds and NaN are LibTorch's") {
  on_every_backend([] {
    const TensorData edges{-1.0, 0.0, 1.0, kNan};
    CHECK_SAME(gradient([](In x) { return x.relu(); }, {edges}), reals({0, 0, 1, 1}));
    CHECK_SAME(gradient([](In x) { return x.abs(); }, {edges}), reals({-1, 0, 1, 0}));
    CHECK_SAME(gradient([](In x) { return x.clamp(-1, 1); }, {edges}), reals({0, 1, 0, 0}));
    CHECK_SAME(gradient([](In x) { return hardtanh(x); }, {edges}), reals({0, 1, 0, 1}));
    CHECK_SAME(gradient([](In x) { return leaky_relu(x, 0.5); }, {edges}), reals({0.5, 0.5, 1.0, 0.5}));
    CHECK_SAME(gradient([](In x) { return x.pow(0); }, {edges}), reals({0, 0, 0, 0}));
    CHECK_SAME(gradient([](In a, In b) { return a.maximum(b); }, {edges, 0}), reals({0.0, 0.5, 1.0, 1.0}));
    CHECK_SAME(gradient([](In a, In b) { return a.pow(b); }, {0, {0, 2}}, 1), reals({0, 0}));
    CHECK_SAME(gradient([](In a, In b) { return a.atan2(b); }, {0, 0}), reals(0));
    CHECK_SAME(gradient([](In x) { return x.sqrt(); }, {0}), reals(kInf));
    CHECK_SAME(gradient([](In x) { return (x * 0) * kInf; }, {1}), reals(kNan));
  });
}

TEST_CASE("bad operands are refused with the op's name and the cause") {
  const Tensor x = ones({2, 3});
  const Tensor whole = tensor({1, 2});
  const Tensor mask = tensor({true, false});
  CHECK_ERROR(x + ones({2}), "[2, 3]");
  CHECK_ERROR(x > ones({2}), "gt: ");
  CHECK_ERROR(x.addcmul(x, ones({2})), "addcmul: ");
  CHECK_ERROR(x * Tensor(), "mul: a tensor is undefined");
  CHECK_ERROR(mask - mask, "sub: cannot subtract with a bool operand");
  CHECK_ERROR(-mask, "neg: cannot be computed in bool");
  CHECK_ERROR(x & x, "bitwise_and: cannot be computed in float32");
  CHECK_ERROR(whole.add(whole, 0.5), "add: alpha is 0.5");
  CHECK_ERROR(whole.pow(-1), "pow: cannot raise integers to the negative power -1");
  CHECK_ERROR(whole % 0, "zero");
  CHECK_ERROR(x.div(x, "up"), "div: rounding_mode");
  CHECK_ERROR(x.clamp(std::optional<Scalar>()), "clamp: needs at least one");
  CHECK_ERROR(x.lerp(x.to(kFloat64), 0.5), "lerp: `end` is float64");
  CHECK_ERROR(x.isclose(x.to(kFloat64)), "isclose: cannot compare float32 with float64");
  CHECK_ERROR(where(x, x, x), "where: the mask must be bool");
  CHECK_ERROR(whole.masked_fill(mask, kNan), "masked_fill: the value nan");
  CHECK_ERROR(gelu(whole), "gelu: needs a floating-point tensor");
  CHECK_ERROR(gelu(x, "fast"), "gelu: approximate");
  CHECK_ERROR(hardtanh(whole.to(kUInt8)), "hardtanh: cannot limit uint8 to [-1, 1]");
  CHECK_ERROR(dropout(x, 1.5, true), "dropout: the probability");
  CHECK_ERROR(x.to(Device(kCUDA, 127)), "device cuda:127");
}

TEST_CASE("an in-place op that is refused changes nothing") {
  const Tensor x = tensor({4, 6});
  CHECK_ERROR(x.add_(0.5), "add_: the result is float32, and cannot be written to a tensor of int64");
  CHECK_ERROR(x.div_(2), "div_: the result is float32");
  CHECK_ERROR(x.mul_(ones({2, 2}, kInt64)), "mul_: the result has shape [2, 2]");
  CHECK_ERROR(x.remainder_(tensor({3, 0})), "zero");
  CHECK_ERROR(x.copy_(ones({3})), "copy_: the source's shape [3]");
  CHECK_ERROR(x.fill_(ones({1})), "fill_: the value must be 0-dim");
  CHECK_SAME(x, tensor({4, 6}));
  CHECK(x._version() == 0);

  const Tensor leaf = ones({2}, requires_grad());
  CHECK_ERROR(leaf.exp_(), "leaf");
  CHECK_ERROR(leaky_relu_(leaf.clone(), -1), "leaky_relu_: cannot be differentiated");
}

// The expected values are LibTorch's on x86-64.
TEST_CASE("A float that an integer cannot hold converts to the lowest one, and to a byte by way of int64") {
  constexpr int64_t kLow32 = INT32_MIN, kLow64 = INT64_MIN, kLarge = 3'000'000'000;
  const Tensor x = tensor({3e9, -3e9, 0x1p31, 1e19, double{NAN}, double{INFINITY}, -double{INFINITY}, 300.7, -1.5},
                          GENERATE(kFloat32, kFloat64));
  CHECK(x.to(kInt32).equal(cat({full({7}, kLow32, kInt32), tensor({300, -1}, kInt32)})));
  CHECK(x.to(kInt64).equal(cat({tensor({kLarge, -kLarge, -kLow32}), full({4}, kLow64), tensor({300, -1})})));
  CHECK(x.to(kUInt8).equal(tensor({0, 0, 0, 0, 0, 0, 0, 44, 255}, kUInt8)));
  CHECK(tensor({2147483647.5, 4294967297.0}, kFloat64).to(kInt32).equal(tensor({INT32_MAX, INT32_MIN}, kInt32)));
}

}  // namespace
}  // namespace astern::test
