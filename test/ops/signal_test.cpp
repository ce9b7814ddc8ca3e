// Complex tensors, Fourier transforms and windows.
#include <cmath>
#include <numbers>
#include <sstream>

#include "test/support/backends.h"
#include "test/support/op_table.h"

namespace astern::test {
namespace {

using indexing::Ellipsis, indexing::None, indexing::Slice;
using std::numbers::pi;

Tensor z(In parts) { return view_as_complex(parts.contiguous()); }
Tensor parts(In z) { return view_as_real(z); }

// The definition, along the last dimension.
Tensor slow_fft(In x, double sign = -1) {
  const Tensor k = arange(x.size(-1)),
               angles = (k.outer(k) % x.size(-1)).to(kFloat64) * (sign * 2 * pi / static_cast<double>(x.size(-1)));
  return x.to(kComplexDouble).matmul(polar(ones_like(angles), angles));
}

TEST_CASE("complex arithmetic", "[table]") {
  const Tensor a = reals({{1, 2}, {-3, 4}}), b = reals({3, -4}), square = spread({2, 2, 2});
  // clang-format off
  check_ops({
      {"mul", [](In a, In b) { return parts(z(a) * z(b)); }, {a, b}, gives({{11, 2}, {7, 24}})},
      {"div", [](In a, In b) { return parts(z(a) / z(b)); }, {a, b}, gives({{-0.2, 0.4}, {-1., 0.}})},
      {"with reals", [](In a, In b) { return parts(2 - (b * z(a) + b) / 2); }, {a, b}, gives({{-1, -3}, {-2, 8}})},
      {"conj", [](In a) { return parts(-z(a).conj()); }, {a}, gives({{-1, 2}, {3, 4}})},
      {"abs and angle", [](In a) { return Tensors{z(a).abs(), z(a).angle()}; }, {a},
       gives_all({{std::sqrt(5), 5.}, {std::atan2(2, 1), std::atan2(4, -3)}})},
      {"exp", [](In b) { return parts(z(b).exp()); }, {b / 4}, gives({std::exp(0.75) * std::cos(1), -std::exp(0.75) * std::sin(1)})},
      {"sum and mean", [](In a) { return parts(z(a).sum() + z(a).mean(-1)); }, {a}, gives({-3, 9})},
      {"matmul", [](In a) { return parts(z(a).matmul(z(a))); }, {square}, [](In a) { return parts((z(a).unsqueeze(-1) * z(a)).sum(1)); }},
      {"einsum", [](In a) { return parts(einsum("ij,jk,ki->i", {z(a), z(a), z(a)})); }, {square},
       [](In a) { return parts((z(a).mm(z(a)) * z(a).mT()).sum(1)); }},
      {"views", [](In a) { return real(cat({z(a).index({Ellipsis, 1}), z(a).permute({1, 0}).reshape({-1}).slice(-1, 1, 3)})); }, {counting({2, 2, 2})},
       gives({3, 7, 5, 3})},
      {"in place", [](In a, In b) { const Tensor c = z(a).clone(); c.index_put_({0}, b[0]); c *= z(b); return parts(c); }, {a, b},
       gives({{9, -12}, {7, 24}})},
  });
  // clang-format on
}

TEST_CASE("Fourier transforms", "[table]") {
  const Tensor x = reals({1, 2, 0, -1}), image = spread({3, 4});
  // clang-format off
  check_ops({
      {"fft", [](In x) { return parts(fft::fft(x)); }, {x}, gives({{2, 0}, {1, -3}, {0, 0}, {1, 3}})},
      {"ifft", [](In a) { return parts(fft::ifft(z(a), 3, 0, "forward")); }, {reals({{1, 0}, {0, 2}})},
       gives({{1., 2.}, {1 - std::sqrt(3), -1.}, {1 + std::sqrt(3), -1.}})},
      {"rfft", [](In x) { return parts(fft::rfft(x, nullopt, -1, "ortho")); }, {x}, gives({{1., 0.}, {0.5, -1.5}, {0., 0.}})},
      {"irfft", [](In a) { return fft::irfft(z(a)); }, {reals({{2, 7}, {1, -3}, {0, 9}})}, gives({1, 2, 0, -1})},
      {"rfft2", [](In x) { return parts(fft::rfft2(x)); }, {image}, [](In x) { return parts(fft::fft(fft::fft(x), 3, 0).slice(1, 0, 3)); }},
      {"irfftn", [](In x) { return fft::irfftn(fft::rfftn(x.square()), x.sizes()); }, {image.t()}, [](In x) { return x.square(); }},
      {"fftshift", [](In x) { return fft::fftshift(x); }, {counting({5})}, gives({4, 5, 1, 2, 3})},
      {"stft", [](In x, In w) { return stft(x, 2, 2, 2, w, false, "reflect", false, true, false); }, {x, reals({1, 3})},
       gives({{{7, 0}, {-3, 0}}, {{-5, 0}, {3, 0}}})},
      {"istft", [](In x) { const Tensor w = hann_window(6, x.options());
                           return istft(stft(x.square(), 8, 2, 6, w, true, "reflect", true, true, true), 8, 2, 6, w, true, true); },
       {spread({12})}, [](In x) { return x.square(); }},
      {"trapezoid", [](In y, In x) { return Tensors{trapezoid(y, x), cumulative_trapezoid(y, 2)}; }, {x, reals({0, 1, 3, 4})},
       gives_all({3, {3, 5, 4}})},
  });
  // clang-format on
}

TEST_CASE("a long wave has one frequency") {
  const int64_t n = GENERATE(8192, 3 * 8192, 10007);
  const Tensor angles = (arange(n) * 77 % n).to(kFloat64) * (2 * pi / static_cast<double>(n));
  CHECK_SAME(parts(fft::fft(polar(ones_like(angles), angles), n, 0, "forward")),
             stack({(arange(n) == 77).to(kFloat64), zeros_like(angles)}, 1), 1e-13);
}

TEST_CASE("transforms of every kind of length match the definition") {
  manual_seed(1);
  const int64_t n = GENERATE(1, 2, 127, 129, 257, 262, 2 * 7 * 11, 300, 1024, 37 * 41, 67 * 8);
  CAPTURE(n);
  const Tensor x = randn({2, n}, kComplexDouble), signal = real(x);
  CHECK_SAME(parts(fft::fft(x)), parts(slow_fft(x)), 1e-11);
  CHECK_SAME(parts(fft::ifft(x)), parts(slow_fft(x, 1) / n), 1e-12);
  CHECK_SAME(parts(fft::rfft(signal)), parts(slow_fft(signal).narrow(1, 0, n / 2 + 1)), 1e-11);
  CHECK_SAME(fft::irfft(fft::rfft(signal.to(kFloat32)), n), signal.to(kFloat32), 1e-5);
}

TEST_CASE("transforms take many lines, along any dimension, padded or cut") {
  manual_seed(2);
  const int64_t lines = GENERATE(3, 16, 37), length = GENERATE(12, 15), n = length + GENERATE(-3, 0, 6);
  CAPTURE(lines, length, n);
  const Tensor x = randn({length, lines}, kFloat64), fitted = constant_pad_nd(x.t(), {0, n - length});
  const Tensor expected = slow_fft(fitted).transpose(0, 1), half = expected.narrow(0, 0, n / 2 + 1);
  CHECK_SAME(parts(fft::fft(x.to(kComplexDouble), n, 0)), parts(expected), 1e-12);
  CHECK_SAME(parts(fft::rfft(x, n, 0)), parts(half), 1e-12);
  CHECK_SAME(fft::irfft(half, n, 0), fitted.t(), 1e-12);
}

TEST_CASE("a complex exponential overflows only in the parts that are too large") {
  const Tensor result = parts(z(tensor({{100.0, 0.0}, {500.0, 0.0}, {90.0, 1e-3}}, kFloat32)).exp());
  CHECK(result.select(1, 0).isinf().all().item<bool>());
  CHECK_SAME(result.select(1, 1) / 1e36, tensor({0.0, 0.0, std::exp(90.0) * std::sin(1e-3) / 1e36}, kFloat32), 1e-6);
}

TEST_CASE("windows and frequencies") {
  CHECK_SAME(hann_window(4), tensor({0., 0.5, 1., 0.5}), 1e-7);
  CHECK_SAME(hamming_window(3, false), tensor({0.08, 1., 0.08}), 1e-7);
  CHECK_SAME(blackman_window(4), tensor({0., 0.34, 1., 0.34}), 1e-7);
  CHECK_SAME(bartlett_window(5, false), tensor({0., 0.5, 1., 0.5, 0.}));
  CHECK_SAME(fft::fftfreq(4, 0.5), tensor({0., 0.5, -1., -0.5}));
  CHECK_SAME(fft::rfftfreq(5), tensor({0., 0.2, 0.4}), 1e-7);
}

TEST_CASE("a complex leaf gets LibTorch's gradient") {
  const Tensor w = complex(tensor({3.}), tensor({4.})).requires_grad_();
  real(w * w).sum().backward();
  CHECK(w.grad().dtype() == kComplexFloat);
  CHECK_SAME(parts(w.grad()), tensor({{6., -8.}}));
  CHECK_SAME(parts(autograd::grad({w.abs().sum()}, {w})[0]), tensor({{0.6, 0.8}}), 1e-7);
}

struct Spectral : nn::Module {
  Tensor forward(const Tensor& x) {
    const Tensor spectrum = fft::rfft(x), kept = zeros({x.size(0), 2, spectrum.size(2)}, spectrum.options());
    kept.index_put_({Ellipsis, Slice(None, 3)},
                    einsum("bix,iox->box", {spectrum.index({Ellipsis, Slice(None, 3)}), weight}));
    return fft::irfft(kept, x.size(-1));
  }

  Tensor weight = register_parameter("weight", 0.5 * rand({2, 2, 3}, kComplexFloat));
};

TEST_CASE("hooks, given gradients and clipping see complex numbers") {
  const CompiledAutograd compiled;
  const Tensor leaf = z(reals({{3, 4}, {0, 1}})).detach().requires_grad_(), i = z(reals({0, 1}));
  Tensor seen;
  const HookHandle turn = leaf.register_hook([&](In grad) { return grad * i; });
  leaf.register_post_accumulate_grad_hook([&](In parameter) { seen = parameter.grad().clone(); });
  (leaf * 2).backward(leaf.detach(), nullopt, false, leaf);
  CHECK_SAME(parts(seen), reals({{-8, 6}, {-2, 0}}));
  leaf.remove_hook(static_cast<unsigned>(turn));
  CHECK_SAME(parts(autograd::grad({leaf * 2}, {leaf}, {leaf})[0]), reals({{6, 8}, {0, 2}}));
  CHECK_ERROR(leaf.sum().backward(), "must both be complex");

  CHECK(nn::utils::clip_grad_norm_({leaf}, 100, INFINITY) == 10);
  CHECK(nn::utils::clip_grad_norm_({leaf}, 6, 1) == 12);
  CHECK_SAME(parts(leaf.grad()), reals({{-4, 3}, {-1, 0}}), 1e-6);
  CHECK_ERROR(nn::utils::clip_grad_value_({leaf}, 1), "complex");
}

TEST_CASE("complex tensors are reshaped, filled, and passed to frozen functions") {
  const Tensor a = z(counting({1, 2, 2}));
  CHECK_SAME(parts(cat({empty({0}, a.options()), a}).squeeze().roll({1})), reals({{3, 4}, {1, 2}}));
  CHECK_SAME(parts(a.sum().flatten()), reals({{4, 6}}));
  const Tensor b = a.squeeze(IntArrayRef{0}).clone();
  b[0] = 7;
  CHECK_SAME(parts(b), reals({{7, 0}, {3, 4}}));
  std::stringstream file;
  CHECK_ERROR(save(b, file), "save: does not take complex tensors");

  const auto size = compile([](In x) { return x.abs(); }, {.frozen = true});
  const auto spectrum = compile([](In x) { return fft::rfft(x); }, {.frozen = true});
  for (const double k : {1, 2, 3, 4}) {
    CHECK_SAME(size(b * k), reals({7, 5}) * k);
    CHECK_SAME(parts(spectrum(reals({1, 2}) * k)), reals({{3, 0}, {-1, 0}}) * k);
  }
}

TEST_CASE("a spectral layer trains alike eagerly and compiled, and is converted and saved") {
  const auto train = [](bool compiles, bool frozen) {
    manual_seed(1);
    const auto layer = std::make_shared<Spectral>();
    layer->to(kFloat64);
    const Tensor x = randn({8, 2, 16}, kFloat64), y = Spectral().forward(x.to(kFloat32)).detach().to(kFloat64);
    optim::Adam optimizer(layer->parameters(), 0.05);
    std::function step = [&] {
      layer->zero_grad();
      const Tensor loss = mse_loss(layer->forward(x), y);
      loss.backward();
      nn::utils::clip_grad_norm_(layer->parameters(), 1);
      optimizer.step();
      return loss.detach();
    };
    if (compiles) step = compile(step, {.frozen = frozen});
    const auto first = step().item<double>();
    for (int i = 0; i < 60; ++i) step();
    CHECK(step().item<double>() < first / 50);

    std::stringstream file;
    save(*layer, file);
    Spectral loaded;
    load(loaded, file);
    CHECK_SAME(parts(loaded.weight), parts(layer->weight.to(kComplexFloat)));
    return parts(layer->weight);
  };
  const Tensor expected = train(false, false);
  CHECK_SAME(train(true, false), expected, 1e-10);
  CHECK_SAME(train(true, true), expected, 1e-10);
}

TEST_CASE("any other op on a complex tensor throws by name") {
  const Tensor c = ones({2, 2}, kComplexFloat);
  CHECK_ERROR(c.sin(), "sin: does not take complex tensors");
  CHECK_ERROR(c.inverse(), "linalg_inv: does not take complex tensors");
  CHECK_ERROR(c.sort(), "sort: does not take complex tensors");
  CHECK_ERROR(c.to(kFloat32), "would lose the imaginary part");
  CHECK_ERROR(arange(3, kComplexFloat), "does not make complex tensors");
  CHECK_ERROR(ones({2}).mul_(c[0]), "mul_: cannot write complex64");
  CHECK_ERROR(c.select(2, 0), "select");
  CHECK_ERROR(fft::rfft(c), "rfft: expected a real tensor");
  CHECK_ERROR(stft(ones({8}), 4), "return_complex must be given");
}

}  // namespace
}  // namespace astern::test
