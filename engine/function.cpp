// Running a custom function's `forward`, and giving what it returns a history.
#include "astern/engine/function.h"

#include <algorithm>
#include <utility>

#include "astern/engine/modes.h"
#include "core/check.h"
#include "dispatch/side_effects.h"
#include "engine/function_node.h"
#include "engine/history.h"
#include "engine/thread_state.h"

namespace astern {
namespace engine {
namespace {

bool contains(TensorList list, const Tensor& tensor) {
  return std::ranges::any_of(list, [&](const Tensor& item) { return item.is_same(tensor); });
}

bool is_view(const Tensor& tensor) { return impl_of(tensor).base.defined(); }

// Returns a view of the whole input, so that an input can be returned without its own history changing.
Tensor view_of_all(const Tensor& input) { return make_view(input, array_of(input).layout(), ViewKind::kFromFunction); }

}  // namespace

class FunctionCall {
 public:
  FunctionCall(detail::FunctionType& type, detail::FunctionArguments arguments)
      : type_(type),
        label_(record_of(type).name),
        inputs_(std::move(arguments.tensors)),
        is_tensor_(std::move(arguments.is_tensor)) {
    // The edges are taken before `forward`, which may change the inputs.
    for (const Tensor& input : inputs_) {
      edges_.push_back(is_recording_graph() ? gradient_edge(input) : Edge());
      context_->input_requires_grad_.push_back(edges_.back().is_valid());
    }
    is_recorded_ = is_recording_graph() && std::ranges::any_of(inputs_, &Tensor::requires_grad);
  }

  variable_list run(const std::function<variable_list(autograd::AutogradContext*)>& forward) {
    variable_list outputs;
    {
      const NoGradGuard no_grad;
      outputs = forward(context_.get());
    }
    dirty_ = std::exchange(context_->dirty_, {});
    const variable_list non_differentiable = std::exchange(context_->non_differentiable_, {});
    const variable_list to_save = std::exchange(context_->to_save_, {});
    note_changes(outputs);

    std::vector<bool> is_differentiable;
    for (const Tensor& output : outputs) {
      is_differentiable.push_back(is_recorded_ && output.defined() && output.is_floating_point() &&
                                  !contains(non_differentiable, output));
      if (is_differentiable.back() && is_changed_input(output)) prepare_change(output, outputs.size());
    }
    if (is_recorded_) {
      node_ = make_node<FunctionNode>(type_, std::move(context_), std::move(is_tensor_), outputs);
      node_->set_edges(std::move(edges_));
    }
    for (uint32_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i].defined()) outputs[i] = finish_output(outputs[i], i, is_differentiable[i]);
    }
    if (is_recorded_) {
      for (const Tensor& tensor : to_save) node_->save(as_saved(tensor, outputs, is_differentiable));
    }
    return outputs;
  }

 private:
  bool is_changed_input(const Tensor& tensor) const { return contains(dirty_, tensor) && contains(inputs_, tensor); }

  // `forward` may have written through `data_ptr`, which no version counter sees.
  void note_changes(TensorList outputs) const {
    for (const Tensor& tensor : dirty_) count_change(impl_of(tensor));
    for (const Tensor& tensor : dirty_) {
      if (!contains(outputs, tensor)) {
        fail("{}: a tensor of shape {} was marked as dirty, but was not returned. Return it from forward", label_,
             tensor.sizes());
      }
    }
  }

  void prepare_change(const Tensor& input, size_t num_outputs) {
    check_can_record_change(label_, input);
    if (!is_view(input)) return;
    if (num_outputs > 1) {
      fail("{}: a function that changes a view in place may have only one output, but this has {}. Pass it a clone",
           label_, num_outputs);
    }
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (inputs_[i].is_same(input)) edges_[i] = gradient_edge(before_change(input));
    }
  }

  Tensor finish_output(const Tensor& given, uint32_t output_nr, bool is_differentiable) const {
    const bool is_input = contains(inputs_, given);
    if (is_input && !is_differentiable && given.requires_grad()) return given.detach();
    if (is_changed_input(given)) {
      if (is_differentiable) record_change(given, output_nr);
      return given;
    }

    Tensor output = is_input ? view_of_all(given) : given;
    TensorImpl& impl = impl_of(output);
    if (is_view(output)) {
      impl.view_kind = ViewKind::kFromFunction;
      impl.view_version = *impl.version;
    }
    if (is_differentiable) {
      set_history(output, node_, output_nr);
    } else if (output.requires_grad() && !is_view(output)) {
      output.detach_();
    }
    return output;
  }

  void record_change(const Tensor& input, uint32_t output_nr) const {
    const Tensor value = input.detach();
    set_history(value, node_, output_nr);
    grad_of(input, /*is_read=*/false).reset();
    inherit_history(input, value);
  }

  // If an output was returned twice, its history has the later position, so the search goes backwards.
  static SavedTensor as_saved(const Tensor& tensor, TensorList outputs, const std::vector<bool>& is_differentiable) {
    for (auto i = static_cast<uint32_t>(outputs.size()); i-- > 0;) {
      if (is_differentiable[i] && outputs[i].is_same(tensor)) return SavedTensor::of_result(tensor, i);
    }
    return SavedTensor::of_operand(tensor);
  }

  const detail::FunctionType& type_;
  std::string_view label_;
  variable_list inputs_;
  std::vector<bool> is_tensor_;
  edge_list edges_;
  bool is_recorded_;
  std::unique_ptr<autograd::AutogradContext> context_ = std::make_unique<autograd::AutogradContext>();
  variable_list dirty_;
  std::shared_ptr<FunctionNode> node_;
};

}  // namespace engine

variable_list detail::apply_function(FunctionType& type, FunctionArguments arguments,
                                     const std::function<variable_list(autograd::AutogradContext*)>& forward) {
  const std::string& label = engine::record_of(type).name;
  if (dispatch::SideEffectWatch::active() != nullptr && !engine::can_be_traced(type)) {
    dispatch::SideEffectWatch::note(fmt::format("calls the opaque custom function {}", label));
  }
  return engine::FunctionCall(type, std::move(arguments)).run(forward);
}

}  // namespace astern
