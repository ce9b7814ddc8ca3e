#include "test/lifetimes/work.h"

#include <astern/astern.h>

#include <cmath>
#include <stdexcept>

namespace lifetimes {
namespace {

using namespace astern;

void expect(const Tensor& found, double wanted, const char* what) {
  if (std::abs(found.item<double>() - wanted) <= 1e-4 * std::abs(wanted)) return;
  throw std::runtime_error(std::string(what) + " gave " + std::to_string(found.item<double>()));
}

struct Twice : autograd::Function<Twice> {
  static constexpr bool is_traceable = true;
  static Tensor forward(autograd::AutogradContext*, const Tensor& x) { return x * 2; }
  static variable_list backward(autograd::AutogradContext*, const variable_list& grads) { return {grads[0] * 2}; }
};

}  // namespace

void convolve(int variety) {
  const int64_t side = 4 + variety;
  expect(conv2d(ones({1, 16, side, side}), ones({16, 16, 3, 3})).mean(), 144, "conv2d");
}

void make_modules() {
  nn::Sequential model(nn::Linear(1, 1), nn::ReLU());
  if (model->ptr(0)->name() != "torch::nn::LinearImpl") throw std::runtime_error("a module has another name");
}

void train(int variety) {
  const int64_t size = 2 + variety;
  const Tensor w = ones({size}).requires_grad_();
  w.register_hook(traced([](const Tensor& grad) { return grad * 3; }));
  w.register_hook([](const Tensor& grad) { return grad + 1; });
  optim::SGD optimizer({w}, 1);
  const auto step = [&] {
    optimizer.zero_grad();
    checkpoint([](const Tensor& x) { return Twice::apply(x).abs() * x.sign().detach(); }, w).sum().backward();
    optimizer.step();
  };
  compile(step)();
  compile(step, {.on_miss = OnMiss::kBackground})();
  compile(step, {.frozen = true})();
  expect(w.mean(), -20, "training");
  if (!last_program() || cache::stats().misses == 0) throw std::runtime_error("nothing was compiled");
  cache::last_miss();
}

void use_everything(int variety) {
  expect(softmax(randn({3, 20 + variety}), 1).sum(), 3, "softmax");
  expect(ones({1 << 17}).exp().mean(), std::exp(1.0), "a sum on several threads");
  expect(ones({4, 5 + variety}).mm(ones({5 + variety, 4})).mean(), 5 + variety, "mm");
  make_modules();
  train(variety);
  convolve(variety);
}

}  // namespace lifetimes
