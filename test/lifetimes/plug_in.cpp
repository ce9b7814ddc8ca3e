// Built twice, with another FACTOR and nothing else changed, so that the second has its code where the first had.
#include <astern/astern.h>

#include <cstdio>
#include <cstdlib>
#include <thread>

#include "test/lifetimes/work.h"

using astern::Tensor, astern::variable_list;

// These are in no anonymous namespace, as a user's seldom are.

struct Scale : astern::autograd::Function<Scale> {
  static constexpr bool is_traceable = true;
  static Tensor forward(astern::autograd::AutogradContext*, const Tensor& x) { return x.clone(); }
  static variable_list backward(astern::autograd::AutogradContext*, const variable_list& grads) {
    return {grads[0] * FACTOR};
  }
};

struct OwnHook : astern::Hook {
  void call(astern::HookArgs& args) override { args.grads[0] = args.grads[0] * FACTOR; }
  void trace(astern::Tracer& /*tracer*/, astern::HookArgs& args) override { call(args); }
};

struct OwnCompiler : astern::Compiler {
  std::shared_ptr<const astern::Program> compile(const astern::Graph& graph) override {
    return std::make_shared<astern::Program>(*astern::native_compiler()->compile(graph));
  }
};

struct OwnModule : astern::nn::Module {};

// The dynamic linker's lock is held here, while the background thread and then this one want the generator.
const float kAtLoad = [] {
  const astern::CompiledAutograd compiled({.on_miss = astern::OnMiss::kBackground});
  const Tensor x = astern::full({FACTOR}, 0.0F);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  return x.cos().sum().item<float>();
}();

extern "C" void run() {
  if (kAtLoad != FACTOR) std::abort();
  const auto print_slope = [](const auto& make_loss) {
    const Tensor x = astern::ones({}).requires_grad_();
    std::printf("%g ", astern::autograd::grad({make_loss(x)}, {x})[0].template item<double>());
  };
  const auto hooked = [](const auto& hook) { return [=](const Tensor& x) { return x.register_hook(hook), x + 1; }; };
  lifetimes::use_everything(FACTOR);
  const astern::CompiledAutograd compiled;
  print_slope(hooked(astern::traced([](const Tensor& grad) { return grad * FACTOR; })));
  print_slope(hooked(std::make_shared<OwnHook>()));
  print_slope([](const Tensor& x) { return Scale::apply(x); });
  const astern::CompiledAutograd own({.compiler = std::make_shared<OwnCompiler>()});
  print_slope([](const Tensor& x) { return x * FACTOR; });
  std::printf("%s ", OwnModule().name().c_str());
}

// Its compiler is still at work when the plug-in is closed.
extern "C" void start_compiling() {
  const astern::CompiledAutograd own(
      {.compiler = std::make_shared<OwnCompiler>(), .on_miss = astern::OnMiss::kBackground});
  astern::ones({5}).requires_grad_().sin().tanh().erf().sum().backward();
}
