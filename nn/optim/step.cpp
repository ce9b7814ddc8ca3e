#include "nn/optim/step.h"

#include "nn/optim/options.h"

namespace astern::optim {

Tensor call_with_grad(const Optimizer::LossClosure& closure) {
  const AutoGradMode grad_mode(true);
  return closure ? closure() : Tensor();
}

Tensor Step::take(Optimizer& optimizer, const Optimizer::LossClosure& closure, Update update) {
  Tensor loss = call_with_grad(closure);
  const NoGradGuard no_grad;
  Step step(optimizer);
  try {
    for (const OptimizerParamGroup& group : optimizer.param_groups()) {
      const OptimizerOptions& options = group.options();
      check_same_kind(options, optimizer.defaults());
      for (const Tensor& parameter : group.params()) {
        if (parameter.grad().defined()) update(step, parameter, options);
      }
    }
    step.batch_.run();
  } catch (...) {
    for (int64_t* steps : step.counted_) --*steps;
    throw;
  }
  return loss;
}

int64_t Step::count(int64_t& steps) {
  counted_.push_back(&steps);
  return ++steps;
}

engine::Written Step::buffer(Tensor& tensor, const Tensor& parameter, bool is_used, double initial) {
  static const Tensor kUnused;
  if (!is_used) return engine::written(kUnused);
  if (!tensor.defined()) tensor = full_like(parameter, initial);
  if (!tensor.is_same_size(parameter)) {
    fail("Optimizer: a parameter has shape {}, but its state has shape {}. Erase that from state() to start afresh",
         parameter.sizes(), tensor.sizes());
  }
  if (tensor.dtype() != parameter.dtype() || tensor.device() != parameter.device()) {
    tensor = tensor.to(parameter.options());
  }
  return engine::written(tensor);
}

}  // namespace astern::optim
