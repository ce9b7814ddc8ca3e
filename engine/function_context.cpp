#include "astern/engine/function.h"
#include "core/check.h"
#include "engine/access.h"
#include "engine/function_node.h"

namespace astern::autograd {

void AutogradContext::check_in_forward(const char* op) const {
  if (node_ != nullptr) fail("{}: this is for forward, but {} called it afterwards", op, node_->label());
}

void AutogradContext::save_for_backward(variable_list tensors) {
  check_in_forward("save_for_backward");
  to_save_ = std::move(tensors);
}

void AutogradContext::mark_dirty(const variable_list& inputs) {
  check_in_forward("mark_dirty");
  for (const Tensor& input : inputs) engine::array_of(input, "mark_dirty");
  dirty_ = inputs;
}

void AutogradContext::mark_non_differentiable(const variable_list& outputs) {
  check_in_forward("mark_non_differentiable");
  non_differentiable_ = outputs;
}

variable_list AutogradContext::get_saved_variables() const {
  return node_ != nullptr ? node_->saved_tensors(call_) : variable_list();
}

bool AutogradContext::needs_input_grad(size_t index) const {
  if (index >= input_requires_grad_.size()) {
    fail("needs_input_grad: index {} is out of range for {} inputs. Only arguments that are tensors are counted", index,
         input_requires_grad_.size());
  }
  return call_ != nullptr ? call_->wants(index) : input_requires_grad_[index];
}

bool AutogradContext::needs_input_grad(std::initializer_list<IndexRange> ranges) const {
  for (const auto& [first, last] : ranges) {
    for (size_t index = first; index < last; ++index) {
      if (needs_input_grad(index)) return true;
    }
  }
  return false;
}

}  // namespace astern::autograd
