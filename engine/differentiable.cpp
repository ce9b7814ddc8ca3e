#include "engine/differentiable.h"

#include <algorithm>

#include "engine/creation.h"
#include "engine/dependencies.h"
#include "engine/formula_node.h"
#include "engine/history.h"
#include "engine/thread_state.h"

namespace astern::engine {
namespace {

// Whether an op was given a tensor that was made outside inference mode: the partial's input, or an index or a mask.
bool has_normal_operand(const Partial& partial) {
  const auto is_normal = [](const Tensor& tensor) { return tensor.defined() && !tensor.is_inference(); };
  return is_normal(*partial.input) || std::ranges::any_of(partial.needs.operands, [&](const Needs::Operand& operand) {
           return operand.tensor != nullptr && is_normal(*operand.tensor) && !operand.tensor->is_floating_point();
         });
}

// As in LibTorch, an op on inference tensors alone is not recorded, even if they require gradients.
void record(const char* name, TensorList results, ArrayRef<Partial> partials) {
  if (Dependencies* dependencies = Dependencies::active()) {
    for (const Partial& partial : partials) dependencies->note_operand(*partial.input);
    for (const Tensor& result : results) dependencies->note_result(result);
  }
  if (!is_recording_graph() || std::ranges::none_of(results, &Tensor::is_floating_point) ||
      std::ranges::none_of(partials, [](const Partial& partial) { return partial.input->requires_grad(); }) ||
      std::ranges::none_of(partials, has_normal_operand)) {
    return;
  }
  const std::shared_ptr<NodeImpl> node = make_formula_node(name, results, partials);
  for (uint32_t i = 0; i < results.size(); ++i) {
    if (results[i].is_floating_point()) set_history(results[i], node, i);
  }
}

bool is_computed_number(const Tensor& result, ArrayRef<Partial> partials) {
  return !partials.empty() &&
         std::ranges::all_of(partials, [](const Partial& partial) { return is_number(*partial.input); }) &&
         result.dim() == 0;
}

}  // namespace

Partial identity_wrt(const Tensor& input) {
  return wrt(input, [](const Tensor& grad) { return grad; });
}

Partial zero_wrt(const Tensor& input) {
  return wrt(input, [](const Tensor& grad) {
    return constant_tensor(0, grad.dtype(), array_of(grad).layout().densified(), grad.device());
  });
}

bool records(ArrayRef<const Tensor*> operands) {
  return is_recording_graph() && std::ranges::any_of(operands, &Tensor::requires_grad);
}

Tensor differentiable(const char* name, Array value, ArrayRef<Partial> partials) {
  Tensor result = wrap(std::move(value));
  impl_of(result).is_number = is_computed_number(result, partials);
  record(name, result, partials);
  return result;
}

std::vector<Tensor> differentiable(const char* name, std::vector<Array> values, ArrayRef<Partial> partials) {
  std::vector<Tensor> results;
  results.reserve(values.size());
  for (Array& value : values) results.push_back(wrap(std::move(value)));
  record(name, results, partials);
  return results;
}

Tensor differentiable_view(const char* name, Layout layout, const Partial& partial) {
  Tensor view = make_view(*partial.input, std::move(layout), ViewKind::kPlain);
  record(name, view, partial);
  return view;
}

std::vector<Tensor> differentiable_views(const char* name, std::vector<Layout> layouts, const Partial& partial) {
  std::vector<Tensor> views;
  views.reserve(layouts.size());
  for (Layout& layout : layouts) views.push_back(make_view(*partial.input, std::move(layout), ViewKind::kOneOfSeveral));
  record(name, views, partial);
  return views;
}

}  // namespace astern::engine
