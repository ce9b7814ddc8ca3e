// What hooks and custom backward functions do.
#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

#include "test/tracing/random_statements.h"

namespace astern::test {
namespace {

using X = const Tensor&;

// `from`, in a form that broadcasts to `to`. It is `from` itself where that will do.
Tensor fitted(X from, X to) { return (from.sizes() == to.sizes() ? from : from.sum().tanh()).to(to.dtype()); }

bool is_writable(X tensor) { return !std::ranges::count(tensor.strides(), 0); }
Tensor writable(X tensor) { return is_writable(tensor) ? tensor : tensor.clone(); }
Tensor reversed(X tensor) { return tensor.transpose(0, -1); }

// In range for a tensor of two elements, unless `state` holds a large value first.
Tensor index_from(X state) { return (state.flatten().slice(0, 0, 1) > 0.5).to(kInt64) * 2; }

// clang-format off
const Behaviour kBehaviours[] = {
    {"passes it on", [](X g, X) { return g; }},
    {"scales", [](X g, X) { return g * 0.75; }},
    {"multiplies by state", [](X g, X state) { return g * fitted(state, g); }},
    {"normalises", [](X g, X) { return g / (g.square().sum() + 1).sqrt(); }},
    {"changes it in place", [](X g, X state) { return Tensor(writable(g).mul_(0.5).add_(fitted(state, g))); }},
    {"changes part in place", [](X g, X) { return writable(g).flatten().slice(0, 1).neg_(), g; }},
    {"keeps an average", [](X g, X state) { return writable(state).lerp_(fitted(g, state), 0.25), g; }},
    {"keeps a square", [](X g, X state) { X h = fitted(g, state).tanh(); return writable(state).addcmul_(h, h), g; }},
    {"counts through data()", [](X g, X state) { return writable(state).data().add_(0.25), g + fitted(state, g); }},
    {"returns state", [](X g, X state) { return fitted(state, g).expand_as(g); }},
    {"returns state itself", [](X g, X state) { return state.sizes() == g.sizes() ? fitted(state, g) : g; }},
    {"returns state.data()", [](X g, X state) { return fitted(state.data(), g).expand_as(g); }},
    {"returns a detached alias", [](X g, X) { return g.detach(); }},
    {"returns it transposed in memory", [](X g, X) { return reversed(reversed(g).contiguous()); }},
    {"returns it with gaps", [](X g, X) { return stack({-g, g}, -1).select(-1, 1); }},
    {"returns it expanded", [](X g, X) { return g.sum().tanh().expand_as(g); }},
    {"returns nothing", [](X, X) { return Tensor(); }},
    {"asks about its arguments", [](X g, X state) {
       return g * (1 + g.is_same(state) + 0.5 * g.is_contiguous() + 0.25 * state.requires_grad()); }},
    {"uses the default dtype", [](X g, X) { return g * (ones({}).element_size() / 4); }},

    {"reads a value", [](X g, X) { return g * std::cos(g.sum().tanh().item<double>()); }, false},
    {"writes, then reads", [](X g, X state) { return g * writable(state).mul_(0.5).sum().tanh().item<double>(); }, false},
    {"reads if contiguous", [](X g, X state) { return g.is_contiguous() ? g : g * state.sum().tanh().item(); }, false},
    {"draws noise", [](X g, X) { return g + rand_like(g); }, false},
    {"reads an offset", [](X g, X state) { return g * state.storage_offset(); }, false},
    {"reaches outside state", [](X g, X state) { return state.numel() == 0 ? g : g * state.as_strided({}, {}, 0).tanh(); }, false},
    {"reshapes in place", [](X g, X) { return Tensor(g.unsqueeze_(0).squeeze_(0)); }, false},

    // These are likely to end the pass.
    {"throws", [](X, X state) -> Tensor { writable(state).add_(1); throw std::range_error("thrown by a hook"); }},
    {"returns another shape", [](X g, X) { return g.unsqueeze(0); }},
    {"returns a shape that fits nothing", [](X g, X) { return g.new_ones({5, 7}); }},
    {"returns another dtype", [](X g, X) { return g.to(kInt64); }},
    {"changes it in place regardless", [](X g, X) { return Tensor(g.mul_(2)); }},
    {"indexes by state", [](X g, X state) { return g + g.new_ones({2}).index_select(0, index_from(state)).sum(); }},
    {"indexes for nothing", [](X g, X state) { return g.new_ones({2}).index_select(0, index_from(state)), g; }},
};
// clang-format on
constexpr int64_t kLikelyToThrow = 7;

Tensor some_leaf(Scene& s) {
  return s.existing([](X t) { return t.requires_grad() && !t.is_view() && t.is_leaf(); });
}

SideEffect keep_argument(Scene& s) {
  return [&s](const variable_list& grads) {
    if (!grads.empty() && grads[0].defined()) s.hold(grads[0]);
  };
}

SideEffect change_tensor(Scene& s) {
  const Tensor tensor = s.existing(is_writable);
  const Tensor alias = !s.is_reckless() || s.flag("through data()", 2) ? tensor.data() : tensor.detach();
  return [alias](const variable_list&) { alias.mul_(-0.5); };
}

SideEffect replace_data(Scene& s) {
  const Tensor leaf = some_leaf(s);
  const Tensor data = s.fresh(s.is_reckless() && s.one_in(3) ? s.pick_shape() : leaf.sizes().vec(), leaf.dtype());
  return [&s, leaf, data](const variable_list&) { s.allow_fall_back(), leaf.set_data(data); };
}

SideEffect change_grad(Scene& s) {
  return [&s, leaf = some_leaf(s), how = s.attribute("how", 3)](const variable_list& grads) {
    Tensor& grad = leaf.mutable_grad();
    if (how == 0 && grad.defined()) writable(grad).mul_(0.5);
    if (how == 1) grad = Tensor();
    if (how != 2 || grads.empty() || !grads[0].defined()) return;
    s.allow_fall_back();
    grad = s.is_reckless() ? grads[0] : fitted(grads[0], leaf).expand_as(leaf).contiguous();
  };
}

SideEffect freeze_leaf(Scene& s) {
  return [leaf = some_leaf(s)](const variable_list&) { leaf.requires_grad_(false); };
}

SideEffect add_hook(Scene& s) {
  return [&s, leaf = some_leaf(s), kind = s.attribute("kind", 3)](const variable_list&) {
    s.allow_fall_back();
    const auto watch = [&s](const variable_list&, const variable_list& given) { s.observe("added hook's", given[0]); };
    const auto halve = [](X g) { return g.defined() ? g * 0.5 : g; };
    if (!leaf.requires_grad()) return;
    s.handles.push_back(kind == 0   ? autograd::grad_accumulator(leaf)->register_hook(watch)
                        : kind == 1 ? leaf.register_hook(halve)
                                    : leaf.register_hook(traced(halve)));
  };
}

SideEffect remove_hook(Scene& s) {
  return [&s, number = s.attribute("number", 4)](const variable_list&) {
    s.allow_fall_back();
    if (!s.handles.empty()) s.handles[number % s.handles.size()].remove();
  };
}

// Through a graph of its own, or else through part of the one that is running.
SideEffect call_backward(Scene& s) {
  const Tensor x = s.is_reckless() ? differentiable_operand(s) : some_leaf(s);
  const bool retains = s.flag("retain_graph", 2);
  return [&s, x, retains, is_running = std::make_shared<bool>()](const variable_list&) {
    if (std::exchange(*is_running, true)) return;
    const AutoGradMode recording(true);
    s.pass([&] { x.sin().sum().backward({}, retains); });
    *is_running = false;
  };
}

SideEffect change_default_dtype(Scene& s) {
  return [&s](const variable_list&) {
    s.allow_fall_back();
    set_default_dtype(get_default_dtype() == kFloat32 ? kFloat64 : kFloat32);
  };
}

SideEffect throw_once(Scene&) {
  return [has_thrown = std::make_shared<bool>()](const variable_list&) {
    if (!std::exchange(*has_thrown, true)) throw std::range_error("thrown once");
  };
}

struct Meddling {
  const char* name;
  SideEffect (*pick)(Scene& scene);
};

const Meddling kMeddlings[] = {
    {"keeps its argument", keep_argument},
    {"changes", change_tensor},
    {"calls set_data on", replace_data},
    {"changes the grad of", change_grad},
    {"freezes", freeze_leaf},
    {"adds a hook to", add_hook},
    {"removes a hook", remove_hook},
    {"calls backward on", call_backward},
    {"changes the default dtype", change_default_dtype},
    {"throws once", throw_once},
};

}  // namespace

int64_t pick_behaviour(Scene& scene) {
  const int64_t number = scene.pick(std::ssize(kBehaviours) - (scene.is_reckless() ? 0 : kLikelyToThrow));
  scene.note(fmt::format("<{}>", kBehaviours[number].name));
  // It may refuse only on what an earlier call really left, and not on what was predicted.
  if (!kBehaviours[number].is_traceable) scene.allow_fall_back();
  return number;
}

const Behaviour& behaviour(int64_t number) { return kBehaviours[number]; }

SideEffect pick_side_effect(Scene& scene) {
  scene.note_call();
  const SideEffect meddle =
      scene.one_in(2) && some_leaf(scene).defined() ? scene.row_of(kMeddlings).pick(scene) : nullptr;
  return [&scene, meddle, name = fmt::format("call {}", scene.line())](const variable_list& grads) {
    for (const Tensor& grad : grads) scene.observe(name + "'s gradient", grad);
    scene.observe(name);
    scene.observe_all();
    if (meddle) meddle(grads);
  };
}

}  // namespace astern::test
