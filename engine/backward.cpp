// The public ways to start a backward pass: their arguments checked, and turned into a Pass.
#include <atomic>

#include "astern/engine/autograd.h"
#include "astern/engine/modes.h"
#include "core/check.h"
#include "core/log.h"
#include "core/visit_dtype.h"
#include "dispatch/perform.h"
#include "dispatch/prim.h"
#include "dispatch/tape.h"
#include "engine/complex.h"
#include "engine/creation.h"
#include "engine/gradient_totals.h"
#include "engine/history.h"
#include "engine/pass.h"

namespace astern {
namespace {

using namespace engine;

struct BackwardRequest {
  std::string_view op;
  TensorList roots;
  TensorList grads;
  std::optional<bool> retain_graph;
  bool create_graph;
};

edge_list root_edges(const BackwardRequest& request) {
  if (!request.grads.empty() && request.grads.size() != request.roots.size()) {
    fail("{}: got {} tensors and {} gradients", request.op, request.roots.size(), request.grads.size());
  }
  edge_list edges;
  for (const Tensor& root : request.roots) {
    if (array_of(parts_of(root), request.op).is_fake()) dispatch::fail_on_escaped_fake();
    edges.push_back(gradient_edge(parts_of(root)));
    if (!edges.back().is_valid()) {
      fail(
          "{}: tensor {} (shape {}) does not require grad and does not have a grad_fn. Was it computed with grad mode "
          "off, or from tensors none of which requires grad?",
          request.op, edges.size() - 1, root.sizes());
    }
  }
  return edges;
}

Tensor root_gradient(const BackwardRequest& request, size_t index, const GradSpec& spec) {
  const bool is_implied = request.grads.empty() || !request.grads[index].defined();
  if (request.roots[index].is_complex() != (!is_implied && request.grads[index].is_complex()))
    fail("{}: tensor {} and its gradient must both be complex, or neither", request.op, index);
  if (is_implied) {
    const Layout layout = Layout::contiguous(spec.sizes);
    if (layout.numel() != 1) {
      fail(
          "{}: a gradient is implied only for scalar outputs, but tensor {} has shape {}. Reduce it, or pass a "
          "gradient of that shape",
          request.op, index, spec.sizes);
    }
    if (dispatch::Tape::active() != nullptr) return constant_tensor(1, spec.dtype, layout, spec.device);  // It fuses.
    return visit_dtype(spec.dtype, [&]<class T>(T /*zero*/) {
      const T one = 1;
      return wrap(prim::from_host(&one, spec.dtype, spec.sizes, spec.device));
    });
  }
  Tensor grad = parts_of(request.grads[index]);
  if (!fit_gradient(grad, spec)) {
    fail("{}: tensor {} has shape {}, but its gradient has shape {}", request.op, index, spec.sizes, grad.sizes());
  }
  return grad;
}

Goal goal_of(std::string_view op, TensorList inputs, bool captures) {
  Goal goal{{}, captures};
  for (const Tensor& input : inputs) {
    outline_of(input, op);
    if (!input.requires_grad())
      fail("{}: input {} (shape {}) does not require grad", op, goal.inputs.size(), input.sizes());
    goal.inputs.push_back(gradient_edge(parts_of(input)));
  }
  return goal;
}

// Returns the slots as they are at the end.
variable_list run(const BackwardRequest& request, const Goal& goal) {
  dispatch::refuse_if_recording("calls backward");
  const edge_list roots = root_edges(request);
  Pass pass{Plan(roots, goal), {}, request.retain_graph.value_or(request.create_graph), request.create_graph};
  pass.progress.slots.resize(pass.plan.num_slots());
  if (goal.totals != nullptr) goal.totals->expect(pass.plan);

  const AutoGradMode grad_mode(request.create_graph);
  for (size_t i = 0; i < roots.size(); ++i) {
    Tensor grad = root_gradient(request, i, spec_of(roots[i]));
    const int32_t slot = pass.plan.root_targets()[i];
    if (slot >= 0) add_to_slot(pass.progress.slots[slot], std::move(grad));
  }
  run_pass(pass);
  return std::move(pass.progress.slots);
}

void warn_of_cycles() {
  static std::atomic<bool> has_warned = false;
  if (has_warned.exchange(true)) return;
  logging::warn(logging::Channel::kGraph,
                "Using backward() with create_graph=True makes each leaf and its grad() keep each other alive. Reset "
                "the grad() when done, or use autograd::grad");
}

void accumulate(const BackwardRequest& request, TensorList inputs) {
  if (request.create_graph) warn_of_cycles();
  const Goal goal = goal_of(request.op, inputs, /*captures=*/false);
  for (const Tensor& input : inputs) input.retain_grad();
  run(request, goal);
}

}  // namespace

void engine::backward_into(GradientTotals& totals, const Tensor& loss) {
  run({"gradient_accumulation", loss, {}, std::nullopt, /*create_graph=*/false}, {.inputs = {}, .totals = &totals});
}

void Tensor::backward(const Tensor& gradient, std::optional<bool> retain_graph, bool create_graph,
                      std::optional<TensorList> inputs) const {
  if (inputs && inputs->empty()) fail("backward: 'inputs' cannot be empty; leave it out to reach every leaf");
  accumulate({"backward", *this, gradient, retain_graph, create_graph}, inputs.value_or(TensorList()));
}

void autograd::backward(const variable_list& tensors, const variable_list& grad_tensors,
                        std::optional<bool> retain_graph, bool create_graph, const variable_list& inputs) {
  accumulate({"backward", tensors, grad_tensors, retain_graph, create_graph}, inputs);
}

variable_list autograd::grad(const variable_list& outputs, const variable_list& inputs,
                             const variable_list& grad_outputs, std::optional<bool> retain_graph, bool create_graph,
                             bool allow_unused) {
  if (inputs.empty()) fail("grad: 'inputs' cannot be empty; use backward to reach every leaf");
  variable_list grads =
      run({"grad", outputs, grad_outputs, retain_graph, create_graph}, goal_of("grad", inputs, /*captures=*/true));
  grads.resize(inputs.size());
  for (size_t i = 0; i < grads.size(); ++i) {
    if (inputs[i].is_complex() && grads[i].defined()) grads[i] = as_complex(grads[i]);
  }
  for (size_t i = 0; i < grads.size() && !allow_unused; ++i) {
    if (!grads[i].defined()) {
      fail(
          "grad: input {} (shape {}) was not used in the graph. Set allow_unused=True to get an undefined gradient "
          "for it",
          i, inputs[i].sizes());
    }
  }
  return grads;
}

}  // namespace astern
