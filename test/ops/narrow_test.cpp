// The small dtypes: their conversions, their promotion, and where their arithmetic rounds.
#include <dlpack/dlpack.h>

#include <bit>
#include <cmath>

#include "core/dtypes.h"
#include "test/support/backends.h"
#include "test/support/device.h"
#include "test/support/op_table.h"

namespace astern::test {
namespace {

constexpr int64_t kPatterns = 1 << 16;

// By IEEE 754's definition.
double value_of(uint32_t bits, Dtype dtype) {
  const int fraction_bits = traits_of(dtype).digits - 1, top = (1 << (15 - fraction_bits)) - 1;
  const int exponent = static_cast<int>(bits >> fraction_bits) & top;
  const double fraction = std::ldexp(bits & ((1U << fraction_bits) - 1), -fraction_bits);
  const double size = exponent == top ? (fraction == 0 ? INFINITY : NAN)
                                      : std::ldexp((exponent > 0 ? 1 : 0) + fraction, std::max(exponent, 1) - top / 2);
  return bits >= 0x8000 ? -size : size;
}

Tensor with_bits(std::vector<uint16_t> bits, Dtype dtype) {
  return from_blob(bits.data(), std::ssize(bits), dtype).clone();
}

std::vector<uint16_t> bits_of(const Tensor& x) {
  const Tensor own = x.cpu().contiguous();
  const auto* first = static_cast<const uint16_t*>(own.data_ptr());
  return {first, first + own.numel()};
}

Tensor narrow(const Tensor& x, Dtype dtype = kBFloat16) { return x.to(dtype).to(chosen_device()); }

TEMPLATE_TEST_CASE("Every narrow value widens exactly", "[table]", BFloat16, Half) {
  constexpr Dtype dtype = dtype_of<TestType>();
  std::vector<uint16_t> bits;
  std::vector<double> expected, on_host;
  for (uint32_t pattern = 0; pattern < kPatterns; ++pattern) {
    bits.push_back(pattern);
    expected.push_back(value_of(pattern, dtype));
    on_host.push_back(TestType(pattern, TestType::from_bits()));
  }
  CHECK_SAME(reals(on_host), reals(expected));
  CHECK_SAME(with_bits(bits, dtype).to(chosen_device()).to(kFloat32), reals(expected).to(kFloat32));
}

TEMPLATE_TEST_CASE("Floats round to the nearest narrow value, and ties to the even one", "[table]", BFloat16, Half) {
  constexpr Dtype dtype = dtype_of<TestType>();
  const uint32_t infinity = std::numeric_limits<TestType>::infinity().x;
  std::vector<float> floats;
  std::vector<uint16_t> expected, on_host;
  for (uint32_t low = 0; low < infinity; ++low) {
    const double value = value_of(low, dtype);
    const double gap = low + 1 < infinity ? value_of(low + 1, dtype) - value : value - value_of(low - 1, dtype);
    const auto tie = static_cast<float>(value + gap / 2);
    for (const auto& [size, bits] : {std::pair(static_cast<float>(value), low),
                                     {std::nextafter(tie, 0.0F), low},
                                     {tie, low + low % 2},
                                     {std::nextafter(tie, INFINITY), low + 1}}) {
      floats.insert(floats.end(), {size, -size});
      expected.insert(expected.end(), {static_cast<uint16_t>(bits), static_cast<uint16_t>(bits | 0x8000)});
    }
  }
  for (const float value : floats) on_host.push_back(TestType(value).x);
  CHECK((on_host == expected));
  CHECK((bits_of(tensor(floats, chosen_device()).to(dtype)) == expected));

  const std::vector nans{std::bit_cast<float>(0x7F800001U), std::bit_cast<float>(0xFFFFFFFFU), NAN};
  CHECK(from_blob(const_cast<float*>(nans.data()), {3}).to(chosen_device()).to(dtype).isnan().all().item<bool>());
  for (const float nan : nans) CHECK(std::isnan(TestType(nan)));
}

TEST_CASE("The small dtypes promote as in LibTorch") {
  const auto [a, b, promoted] = GENERATE(table<Dtype, Dtype, Dtype>({{kUInt8, kInt8, kInt16},
                                                                     {kUInt8, kInt16, kInt16},
                                                                     {kInt8, kBool, kInt8},
                                                                     {kInt16, kInt32, kInt32},
                                                                     {kInt64, kHalf, kHalf},
                                                                     {kInt64, kBFloat16, kBFloat16},
                                                                     {kHalf, kBFloat16, kFloat32},
                                                                     {kBFloat16, kFloat64, kFloat64}}));
  CHECK((ones({2}, a) + ones({2}, b)).dtype() == promoted);
  CHECK((ones({2}, b) * ones({2}, a)).dtype() == promoted);
  CHECK((ones({2}, kBFloat16) * ones({}, kFloat64) + 0.5).dtype() == kBFloat16);
  CHECK(ones({2}, kInt8).sum().dtype() == kInt64);
}

TEST_CASE("Small integers wrap, and keep the low bits of a float", "[table]") {
  const Tensor floats = tensor({300.0, -300.0, 1e10, double{NAN}, 70000.0}, chosen_device());
  CHECK_SAME(floats.to(kInt8), tensor({44, -44, 0, 0, 112}, kInt8));
  CHECK_SAME(floats.to(kInt16), tensor({300, -300, 0, 0, 4464}, kInt16));
  const Tensor bytes = narrow(tensor({-128, -7, 127}), kInt8);
  CHECK_SAME(bytes + 1, tensor({-127, -6, -128}, kInt8));
  CHECK_SAME(bytes.floor_divide(-1), tensor({-128, 7, -127}, kInt8));
  CHECK_SAME(std::get<0>(bytes.sort(0, /*descending=*/true)), tensor({127, -7, -128}, kInt8));
  CHECK_THROWS_WITH(bytes.fill_(200), Catch::Contains("int8 without overflow"));
}

TEST_CASE("A number is rounded before it is added, but not before it multiplies", "[table]") {
  const Tensor x = narrow(spread({500})), wide_x = x.to(kFloat32);
  constexpr float kNumber = 0.1234567F;
  CHECK_SAME(x + kNumber, (wide_x + BFloat16(kNumber)).to(kBFloat16));
  CHECK_SAME(x % kNumber, (wide_x % BFloat16(kNumber)).to(kBFloat16));
  CHECK_SAME(kNumber * x, (wide_x * kNumber).to(kBFloat16));
  CHECK_SAME(x / kNumber, (wide_x / kNumber).to(kBFloat16));
  CHECK_THROWS_WITH(x.to(kHalf).masked_fill(x > 0, -1e9), Catch::Contains("float16 without overflow"));
}

TEST_CASE("No sum is kept in a narrow dtype", "[table]") {
  constexpr int64_t kCount = 4096;  // A narrow sum of ones would stop at 256 or 2,048.
  const Dtype dtype = GENERATE(kBFloat16, kHalf);
  const Tensor x = narrow(ones({kCount}), dtype), total = full({}, kCount, dtype);
  const Tensor places = zeros({kCount}, TensorOptions(kInt64).device(chosen_device()));
  CHECK_SAME(x.sum(), total);
  CHECK_SAME(x.cumsum(0)[-1], total);
  CHECK_SAME(x.dot(x), total);
  CHECK_SAME(conv1d(x.view({1, 1, -1}), x.view({1, 1, -1})).squeeze(), total);
  for (const int64_t size : {int64_t{2}, 20 * kCount})
    CHECK_SAME(x.new_ones({size + 1}).slice(0, 1).index_add_(0, places, x.slice(0, 0, kCount)).slice(0, 0, 2),
               tensor({kCount, int64_t{1}}, dtype));
  const Tensor large = 200 * x;  // Its squares overflow a half.
  CHECK_SAME(large.mean(), full({}, 200, dtype));
  CHECK_SAME(large.norm(), full({}, 12800, dtype));
  CHECK_SAME(mse_loss(large, 0 * x), full({}, 40000, dtype));

  on_every_backend([&] {
    const Tensor table = x.new_zeros({3, 2}).requires_grad_();
    embedding(table, places).sum().backward();
    CHECK_SAME(table.grad()[0], total.expand({2}));
  });
}

TEST_CASE("A bias is added before a narrow product is rounded, compiled or not") {
  const Tensor a = narrow(tensor({{256.0, 0.25}})), b = narrow(ones({2, 3})), bias = narrow(full({3}, -256.0));
  const auto with_bias = [&] { return addmm(bias, a, b); };
  const auto apart = [&] { return mm(a, b) + bias; };
  for (const Tensor& sum : {with_bias(), compile(with_bias)()}) CHECK_SAME(sum, full({1, 3}, 0.25, kBFloat16));
  for (const Tensor& sum : {apart(), compile(apart)()}) CHECK_SAME(sum, zeros({1, 3}, kBFloat16));
}

TEST_CASE("A fused chain rounds wherever eager code does") {
  const Dtype dtype = GENERATE(kBFloat16, kHalf);
  const auto chain = [](const Tensor& x, const Tensor& y) {
    const Tensor mixed = gelu(x * y + 0.3).to(kFloat32).slice(1, 1) / y.slice(1, 0, -1);
    return (mixed.to(x.dtype()).t().contiguous().sigmoid() - 0.1).softmax(0);
  };
  const Tensor x = narrow(spread({37, 41}), dtype), y = narrow(spread({37, 41}, 1, 2, 1), dtype);
  CHECK_SAME(compile(chain, {.strict = true})(x, y), chain(x, y));
}

TEST_CASE("Narrow attention agrees with float32 across its blocks") {
  const Dtype dtype = GENERATE(kBFloat16, kHalf);
  const auto [targets, sources, width, is_causal] = GENERATE(
      table<int64_t, int64_t, int64_t, bool>({{300, 300, 16, true}, {70, 530, 7, true}, {131, 259, 9, false}}));
  const auto run = [&, targets = targets, sources = sources, width = width, is_causal = is_causal](Dtype computed) {
    Tensors inputs;
    for (const int64_t length : {targets, sources, sources}) {
      const auto variant = static_cast<int>(inputs.size());
      inputs.push_back(spread({2, length, width}, -2, 2, variant).to(dtype).to(computed).requires_grad_());
    }
    const optional<Tensor> mask = is_causal ? nullopt : optional(spread({targets, sources}).to(dtype).to(computed));
    const Tensor output = scaled_dot_product_attention(inputs[0], inputs[1], inputs[2], mask, 0, is_causal);
    Tensors all = autograd::grad({output}, inputs, {spread(output.sizes()).to(dtype).to(computed)});
    all.push_back(output);
    return all;
  };
  const Tensors found = run(dtype), expected = run(kFloat32);
  for (size_t i = 0; i < found.size(); ++i) CHECK_SAME(found[i], expected[i].to(dtype), 4 * traits_of(dtype).epsilon);
}

TEST_CASE("Narrow uniform samples stay below the end of their range, and normal ones keep their tails") {
  manual_seed(1);
  const Dtype dtype = GENERATE(kBFloat16, kHalf);
  const Tensor uniform = rand({100'000}, dtype), normal = randn({100'000}, dtype);
  CHECK(uniform.max().item<float>() < 1);
  CHECK(uniform.mean(kFloat64).item<double>() == Approx(0.5).margin(0.005));
  CHECK(normal.abs().max().item<float>() > 3.9);
  CHECK(normal.std().item<double>() == Approx(1).margin(0.01));
}

TEST_CASE("The small dtypes pass through DLPack, pickles and pointers") {
  const Dtype dtype = GENERATE(kInt8, kInt16, kHalf, kBFloat16);
  const Tensor x = tensor({-3, 0, 7}, dtype);
  DLManagedTensor* shared = toDLPack(x);
  CHECK(shared->dl_tensor.dtype.code == (dtype == kBFloat16 ? kDLBfloat : dtype == kHalf ? kDLFloat : kDLInt));
  CHECK_SAME(fromDLPack(shared), x);
  CHECK_SAME(pickle_load(pickle_save(x)).toTensor(), x);
  CHECK(x.to(kHalf).data_ptr<Half>()[2] == 7);
  CHECK(x[0].item<BFloat16>() == -3);
}

TEMPLATE_TEST_CASE("Adaptive optimisers keep small steps of half weights", "", optim::Adam, optim::Adagrad,
                   optim::RMSprop) {
  const auto train = [](Dtype dtype) {
    const Tensor w = zeros({1}, dtype).requires_grad_();
    TestType optimizer({w}, 1e-6);
    for (int step = 0; step < 20; ++step) {
      w.mutable_grad() = full({1}, 0.02, dtype);
      optimizer.step();
    }
    return w.item<double>();
  };
  CHECK(train(kHalf) == Approx(train(kFloat32)).epsilon(0.05));
}

TEST_CASE("A histogram finds the bins of narrow values in float32") {
  const Tensor x = linspace(-200, 200, 999).to(GENERATE(kBFloat16, kHalf));
  CHECK_SAME(x.histc(700), x.to(kFloat32).histc(700).to(x.dtype()));
}

TEST_CASE("A narrow number prints as a float") { CHECK(str(BFloat16(1.5F), ' ', Half(0.25F)) == "1.5 0.25"); }

TEST_CASE("Solvers and transforms refuse narrow dtypes by name") {
  const Tensor x = eye(2, kBFloat16);
  CHECK_THROWS_WITH(linalg_inv(x), Catch::Contains("linalg_inv") && Catch::Contains("bfloat16"));
  CHECK_THROWS_WITH(fft::rfft(x), Catch::Contains("rfft: needs float32 or float64"));
  CHECK_THROWS_WITH(complex(x, x), Catch::Contains("complex: needs float32 or float64"));
}

}  // namespace
}  // namespace astern::test
