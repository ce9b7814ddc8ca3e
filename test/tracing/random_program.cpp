// A program is a few rounds, each of which builds on the graph, adds hooks and `.grad`s, and runs backward.
#include "test/tracing/random_statements.h"

namespace astern::test {
namespace {

using X = const Tensor&;

void change_autograd_state(Scene& scene) {
  const Tensor x = scene.existing([](X t) { return t.requires_grad(); });
  if (!x.defined()) return;
  if (!x.is_leaf()) {
    scene.note("retain_grad");
    x.retain_grad();
    if (!scene.one_in(4)) return;
  }
  if (scene.flag("clear grad", 5)) return x.mutable_grad().reset();
  scene.note(".grad =");
  scene.note_assigned_grad();
  const bool misfits = scene.is_reckless() && scene.one_in(8);
  x.mutable_grad() = scene.like(misfits ? scene.pick_shape() : x.sizes().vec(), x.dtype(), /*likes_sharing=*/true);
}

void spoil_a_tensor(Scene& scene) {
  scene.note("change in place without grad");
  const Tensor x = scene.existing([](X) { return true; });
  if (x.defined()) (scene.is_reckless() ? x.detach() : x.data()).mul_(0.5);
}

Tensor root_gradient(Scene& scene, X root) {
  if (root.numel() == 1 && scene.one_in(2)) return {};
  scene.note("with");
  if (scene.flag("expanded", 6)) return scene.fresh({}, root.dtype()).expand_as(root);
  return scene.like(root.sizes(), scene.one_in(6) ? scene.pick_dtype() : root.dtype());
}

void run_backward(Scene& scene, bool is_last) {
  const bool captures = scene.one_in(4);
  scene.note(captures ? "grad" : "backward");
  variable_list roots(1 + scene.pick(2)), grads, inputs(captures || scene.one_in(5) ? 1 + scene.pick(3) : 0);
  for (Tensor& root : roots) root = differentiable_operand(scene);
  if (scene.flag("and all loose ends", 2)) {
    for (const Tensor& end : scene.loose_ends()) roots.push_back(end);
  }
  for (Tensor& root : roots) {
    if (scene.flag("summed", 3)) root = root.sum();
    grads.push_back(root_gradient(scene, root));
  }
  if (!inputs.empty()) scene.note("inputs");
  for (Tensor& input : inputs) {
    const bool wants_leaf = scene.one_in(2);
    input = scene.existing([&](X t) { return t.requires_grad() && !t.is_view() && (!wants_leaf || t.is_leaf()); });
    if (!input.defined()) input = roots[0];
  }
  const bool creates_graph = captures && scene.flag("create_graph", 8);
  const bool retains = is_last || scene.is_reckless() ? scene.flag("retain_graph", 2) : true;
  const bool allows_unused = !scene.is_reckless() || scene.flag("allow_unused", 2);
  if (creates_graph) scene.allow_fall_back();
  if (scene.flag("after dropping intermediates", 3)) scene.drop_intermediates();

  const bool repeats = (retains || scene.is_reckless()) && scene.flag("twice", 3);
  for (int time = repeats ? 2 : 1; time > 0; --time) {
    scene.pass([&] {
      if (!captures) return autograd::backward(roots, grads, retains, false, inputs);
      for (const Tensor& result : autograd::grad(roots, inputs, grads, retains, creates_graph, allows_unused)) {
        result.defined() ? scene.hold(result) : scene.observe("an undefined result");
      }
    });
  }
}

void run_round(Scene& scene, int64_t size, bool is_last) {
  int64_t ops = 0, extras = 0;
  scene.statement([&] { ops = 1 + scene.draw(size), extras = scene.draw(size); });
  for (int64_t i = 0; i < ops; ++i) {
    scene.statement([&] { scene.one_in(8) ? random_function(scene) : random_op(scene); });
    // A hook that comes before an in-place op stays with the old value.
    scene.statement([&] { scene.one_in(8) ? random_hook(scene) : void(); });
  }
  for (int64_t i = 0; i < extras; ++i) {
    scene.statement([&] {
      const int64_t kind = scene.draw(16);
      kind == 0 ? spoil_a_tensor(scene) : kind < 6 ? change_autograd_state(scene) : random_hook(scene);
    });
  }
  scene.statement([&] { run_backward(scene, is_last); });
}

}  // namespace

Transcript run_random_program(const Structure& structure, uint64_t data_seed) {
  Transcript transcript;
  {
    Scene scene(structure, data_seed, transcript);
    // Small programs often resemble each other, which tries the signature.
    const int64_t size = 2 + scene.draw(9), rounds = 1 + scene.draw(2);
    for (int64_t round = 1; round <= rounds; ++round) run_round(scene, size, round == rounds);
  }
  return transcript;
}

}  // namespace astern::test
