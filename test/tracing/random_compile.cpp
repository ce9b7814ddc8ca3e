// A program whose middle is a function, which is called a few times: forward ops, and perhaps backward too.
#include "test/tracing/random_statements.h"

namespace astern::test {
namespace {

using X = const Tensor&;

class BehavingHook final : public Hook {
 public:
  BehavingHook(int64_t number, Tensor state) : number_(number), state_(std::move(state)) {}

  void call(HookArgs& args) override { apply(args, state_); }
  void collect(HookKey& key) const override { key.add(number_), key.input(state_); }
  void trace(Tracer& tracer, HookArgs& args) override { apply(args, tracer.input(0)); }

 private:
  void apply(HookArgs& args, X state) const {
    if (args.grads[0].defined()) args.grads[0] = behaviour(number_).apply(args.grads[0], state);
  }

  int64_t number_;
  Tensor state_;
};

// Those that leave their gradient as it is, since another input of its node may have the same one.
std::shared_ptr<Hook> gentle_hook(Scene& scene, X tensor) {
  constexpr int64_t kGentle[] = {1, 2, 3, 6, 13, 15};
  const int64_t number = kGentle[scene.pick(std::ssize(kGentle))];
  scene.note(behaviour(number).name);
  return std::make_shared<BehavingHook>(number, scene.private_state(tensor.sizes(), tensor.dtype()));
}

void hook_a_leaf(Scene& scene) {
  scene.note("hook");
  const Tensor x = scene.existing([](X t) { return t.requires_grad() && !t.is_view() && t.is_leaf(); });
  if (!x.defined()) return;
  if (scene.flag("ordinary", 2)) {
    scene.handles.push_back(
        x.register_hook([](X grad) { return grad.defined() ? grad * grad.sum().cos().item() : grad; }));
  } else {
    scene.handles.push_back(x.register_hook(gentle_hook(scene, x)));
  }
}

void backward_from(Scene& scene, const variable_list& results, bool may_create_graph) {
  Tensor loss;
  for (const Tensor& result : results) {
    if (!result.requires_grad() || scene.flag("skipping one", 4)) continue;
    loss = loss.defined() ? loss + result.sin().sum() : result.sum();
  }
  if (!loss.defined()) return;
  const Tensor x = scene.existing([](X t) { return t.requires_grad() && t.is_leaf(); });
  if (may_create_graph && x.defined() && scene.flag("with a penalty", 3)) {
    const Tensor slope = autograd::grad({loss}, {x}, {}, true, true, /*allow_unused=*/true)[0];
    if (slope.defined()) loss = loss + slope.tanh().sum();
  }
  loss.backward({}, /*retain_graph=*/true);
}

void function_body(Scene& scene, int64_t size, bool is_step) {
  const size_t first = scene.held().size();
  for (int64_t i = 0; i < size; ++i) {
    scene.statement([&] { random_op(scene); });
    scene.statement([&] {
      if (scene.held().size() == first || !scene.one_in(5)) return;
      const Tensor latest = scene.held().back();
      if (latest.is_leaf()) return;
      scene.note("inner hook");
      latest.register_hook(gentle_hook(scene, latest));
    });
  }
  if (!is_step) return;
  scene.statement(
      [&] { scene.note("backward inside"), backward_from(scene, TensorList(scene.held()).slice(first).vec(), true); });
}

}  // namespace

Transcript run_random_function(const Structure& structure, uint64_t data_seed, const CompileOptions& options) {
  Transcript transcript;
  Scene scene(structure, data_seed, transcript);
  const int64_t size = 1 + scene.draw(8), before = scene.draw(4);
  const bool is_step = scene.one_in(2);
  for (int64_t i = 0; i < before; ++i) {
    scene.statement([&] { is_step ? void(differentiable_operand(scene)) : random_op(scene); });
    scene.statement([&] { scene.one_in(2) ? hook_a_leaf(scene) : void(); });
  }
  const std::function<variable_list()> call =
      scene.function([&] { function_body(scene, size, is_step); }, is_step, options);
  for (int time = 0; time < 3; ++time) {
    scene.statement([&] {
      scene.note("call");
      const variable_list results = call();
      for (const Tensor& result : results) scene.observe("a result", result);
      for (const Tensor& result : results) scene.observe_shared_memory(result, results);
      scene.pass([&] { backward_from(scene, results, true); });
    });
  }
  return transcript;
}

}  // namespace astern::test
