// Hooks of the four kinds, each as a lambda, a `traced` lambda and a class; and custom functions.
#include <array>
#include <bit>

#include "test/tracing/random_statements.h"

namespace astern::test {
namespace {

using autograd::AutogradContext;
using X = const Tensor&;

struct Update {
  const char* name;
  void (*apply)(X parameter, X state);
};

// What a post-accumulate-grad hook does after its behaviour.
// clang-format off
const Update kUpdates[] = {
    {"", [](X, X) {}},
    {"then steps", [](X p, X) { p.data().sub_(p.grad().tanh(), 0.125); }},
    {"then steps and clears", [](X p, X) { p.sub_(p.grad().tanh(), 0.125), p.mutable_grad() = Tensor(); }},
    {"then steps by momentum", [](X p, X state) { p.sub_(state.mul_(0.5).add_(p.grad()).tanh()), p.grad().zero_(); }},
};
// clang-format on

// A hook's whole arithmetic.
struct Recipe {
  int64_t behaviour, update;

  Tensor on_gradient(X grad, X state) const {
    return grad.defined() ? test::behaviour(behaviour).apply(grad, state) : grad;
  }

  variable_list on_gradients(variable_list grads, X state) const {
    for (Tensor& grad : grads) grad = on_gradient(grad, state);
    return grads;
  }

  void on_parameter(X parameter, X state) const {
    const Tensor grad = on_gradient(Tensor(parameter.grad()), state);
    parameter.mutable_grad() = grad;
    if (grad.defined()) kUpdates[update].apply(parameter, state);
  }

  void on(HookArgs& args, X state) const {
    if (args.kind == HookKind::kPostAccumulate) on_parameter(args.parameter, state);
    for (const Tensor& given : args.grad_outputs) on_gradient(given, state);
    args.grads = on_gradients(args.grads, state);
  }

  // A traced lambda captures nothing, so it gets its recipe as the shape of a tensor.
  Tensor as_shape() const { return empty({behaviour, update, 0}); }
  static Recipe from_shape(X tensor) { return {tensor.size(0), tensor.size(1)}; }
};

class CalledHook : public Hook {
 public:
  CalledHook(Recipe recipe, Tensor state) : recipe_(recipe), state_(std::move(state)) {}
  void call(HookArgs& args) override { recipe_.on(args, state_); }

 protected:
  Recipe recipe_;
  Tensor state_;
};

class InlinedHook final : public CalledHook {
 public:
  using CalledHook::CalledHook;
  void collect(HookKey& key) const override {
    key.add(behaviour(recipe_.behaviour).name);
    key.add(recipe_.update);
    key.input(state_);
  }
  void trace(Tracer& tracer, HookArgs& args) override { recipe_.on(args, tracer.input(0)); }
};

// Its two instances differ only in their types.
template <HookKind kind, bool ignores_state>
HookFor<kind> traced_hook(const Recipe& recipe, X hook_state) {
  const auto fn = [] {
    if constexpr (kind == HookKind::kTensor) {
      return [](X grad, X shape, X state) {
        return Recipe::from_shape(shape).on_gradient(grad, ignores_state ? grad : state);
      };
    } else if constexpr (kind == HookKind::kPre) {
      return [](const variable_list& grads, X shape, X state) {
        return Recipe::from_shape(shape).on_gradients(grads, state);
      };
    } else if constexpr (kind == HookKind::kPost) {
      return [](const variable_list& results, const variable_list& given, X shape, X state) {
        return Recipe::from_shape(shape).on_gradients(results, ignores_state && given[0].defined() ? given[0] : state);
      };
    } else {
      return [](X p, X shape, X state) {
        Recipe::from_shape(shape).on_parameter(p, ignores_state ? state.clone() : state);
      };
    }
  }();
  return traced(fn, recipe.as_shape(), hook_state);
}

template <HookKind kind>
HookFor<kind> lambda_hook(Scene& scene, const Recipe& recipe, X state) {
  const auto effect = pick_side_effect(scene);
  if constexpr (kind == HookKind::kTensor) {
    return [=](X grad) { return effect({grad}), recipe.on_gradient(grad, state); };
  } else if constexpr (kind == HookKind::kPre) {
    return [=](const variable_list& grads) { return effect(grads), recipe.on_gradients(grads, state); };
  } else if constexpr (kind == HookKind::kPost) {
    return [=](const variable_list& results, const variable_list& given) {
      variable_list both = given;
      both.insert(both.end(), results.begin(), results.end());
      return effect(both), recipe.on_gradients(results, state);
    };
  } else {
    return [=](X parameter) { effect({parameter.grad()}), recipe.on_parameter(parameter, state); };
  }
}

template <HookKind kind>
HookFor<kind> pick_hook(Scene& scene, X x) {
  const Recipe recipe{pick_behaviour(scene),
                      kind == HookKind::kPostAccumulate ? &scene.row_of(kUpdates) - kUpdates : 0};
  if (kind == HookKind::kPostAccumulate) scene.note_assigned_grad();
  scene.note("state");
  const Tensor state = scene.like(x.sizes(), x.dtype());
  switch (scene.pick(9)) {
    case 0:
    case 1: return scene.note("traced"), traced_hook<kind, false>(recipe, state);
    case 2: return scene.note("traced, ignoring state"), traced_hook<kind, true>(recipe, state);
    case 3:
    case 4: return scene.note("inlined class"), std::make_shared<InlinedHook>(recipe, state);
    case 5: return scene.note("called class"), scene.note_call(), std::make_shared<CalledHook>(recipe, state);
    default: return scene.note("lambda"), lambda_hook<kind>(scene, recipe, state);
  }
}

struct FunctionOptions {
  int64_t behaviour;
  bool materializes, changes_input, counts_calls;
  Tensor state;
  SideEffect* effect;  // Null in a traceable function.
};

// Gives `x * y` and `sin(x)`.
template <bool traceable>
struct Pair : autograd::Function<Pair<traceable>> {
  static constexpr bool is_traceable = traceable;

  static variable_list forward(AutogradContext* context, X x, X y, const FunctionOptions& options) {
    context->set_materialize_grads(options.materializes);
    context->saved_data["behaviour"] = options.behaviour;
    context->saved_data["state"] = options.state;
    if (options.counts_calls) context->saved_data["calls"] = int64_t{0};
    if (!traceable) context->saved_data["effect"] = std::bit_cast<int64_t>(options.effect);
    const Tensor sine = x.sin();
    context->save_for_backward({y, sine});
    if (options.changes_input) context->mark_dirty({x});
    return {options.changes_input ? x.mul_(y) : x * y, sine};
  }

  static variable_list backward(AutogradContext* context, const variable_list& grads) {
    auto& data = context->saved_data;
    if (!traceable) (*std::bit_cast<SideEffect*>(data["effect"].toInt()))(grads);
    const variable_list saved = context->get_saved_variables();
    Tensor for_x = grads[0].defined() ? grads[0] * saved[0] : Tensor();
    if (for_x.defined() && data.contains("calls")) {
      data["calls"] = data["calls"].toInt() + 1;
      for_x = for_x * data["calls"].toInt();
    }
    if (for_x.defined() && grads[1].defined()) for_x = for_x + grads[1] * saved[1];
    const Recipe recipe{data["behaviour"].toInt(), 0};
    const Tensor for_y = context->needs_input_grad(1) ? grads[1] : Tensor();
    return {recipe.on_gradient(for_x.defined() ? for_x : grads[1], data["state"].toTensor()), for_y, Tensor()};
  }
};

}  // namespace

void random_hook(Scene& scene) {
  const int64_t kind = scene.draw(5);
  scene.note(std::array{"tensor hook", "pre-hook", "post-hook", "post-accumulate hook", "leaf's hook"}[kind]);
  const Tensor x =
      scene.existing([&](X t) { return t.requires_grad() && (kind < 3 || (!t.is_view() && t.is_leaf())); });
  if (!x.defined()) return;
  const auto node = x.is_leaf() ? autograd::grad_accumulator(x) : x.grad_fn();
  scene.handles.push_back(kind == 1   ? node->register_prehook(pick_hook<HookKind::kPre>(scene, x))
                          : kind == 2 ? node->register_hook(pick_hook<HookKind::kPost>(scene, x))
                          : kind == 3
                              ? x.register_post_accumulate_grad_hook(pick_hook<HookKind::kPostAccumulate>(scene, x))
                              : x.register_hook(pick_hook<HookKind::kTensor>(scene, x)));
}

void random_function(Scene& scene) {
  scene.note("function");
  const Tensor x = differentiable_operand(scene);
  const Tensor y = scene.like(scene.one_in(4) ? IntArrayRef() : x.sizes(), scene.pick_dtype());
  if (!y.requires_grad() && scene.flag("requires_grad_", 2)) y.requires_grad_();
  const bool is_traceable = scene.flag("traceable", 2);
  const FunctionOptions options{pick_behaviour(scene),
                                scene.flag("materializes", 2),
                                scene.flag("changes its input", 4),
                                scene.flag("counts its calls", 8),
                                scene.like(x.sizes(), x.dtype()).detach(),
                                is_traceable ? nullptr : &scene.side_effects.emplace_back(pick_side_effect(scene))};
  // Whether it counts depends on which gradients an earlier call leaves defined.
  if (options.counts_calls) scene.allow_fall_back();
  const Tensor input = options.changes_input ? x.clone() : x;
  const variable_list outputs =
      is_traceable ? Pair<true>::apply(input, y, options) : Pair<false>::apply(input, y, options);
  scene.note("->");
  const int64_t unused = scene.attribute("unused", 3);
  for (int64_t i = 0; i < 2; ++i) {
    if (i != unused) scene.hold(outputs[i]);
  }
}

}  // namespace astern::test
