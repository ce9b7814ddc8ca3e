#include "nn/optim/updater.h"

#include "nn/optim/options.h"

namespace astern::optim {
namespace {

using engine::FunctionTrace;
using Operand = engine::Needs::Operand;

std::vector<bool> which_have_grads(const Optimizer& optimizer) {
  std::vector<bool> has_grad;
  for (const OptimizerParamGroup& group : optimizer.param_groups()) {
    for (const Tensor& parameter : group.params()) has_grad.push_back(parameter.grad().defined());
  }
  return has_grad;
}

const OptimizerOptions& options_of(const Optimizer& optimizer, const OptimizerParamGroup& group) {
  const FunctionTrace::Pause pause;
  check_same_kind(group.options(), optimizer.defaults());
  return group.options();
}

const Tensor& take_first(TensorList& list) { return std::exchange(list, list.slice(1))[0]; }

}  // namespace

Tensor call_with_grad(const Optimizer::LossClosure& closure) {
  const AutoGradMode grad_mode(true);
  return closure ? closure() : Tensor();
}

Tensor ParameterUpdater::take(Optimizer& optimizer, const Optimizer::LossClosure& closure, Update update) {
  Tensor loss = call_with_grad(closure);
  if (FunctionTrace* active = FunctionTrace::active()) {
    trace(*active, optimizer, update);
  } else {
    ParameterUpdater(optimizer).update_all(update, which_have_grads(optimizer));
  }
  return loss;
}

void ParameterUpdater::depend_on_parameters(const Optimizer& optimizer) {
  FunctionTrace* trace = FunctionTrace::active();
  if (trace == nullptr) return;
  optimizer.presence_.get();
  // The trace goes on to capture the parameters, so no other tensor can come to have one of these addresses.
  trace->supply([&optimizer](engine::CallInputs& supply) {
    for (const OptimizerParamGroup& group : optimizer.param_groups()) {
      for (const Tensor& parameter : group.params()) {
        supply.key.push_back(reinterpret_cast<intptr_t>(parameter.impl().get()));
      }
    }
  });
}

void ParameterUpdater::trace(FunctionTrace& trace, Optimizer& optimizer, Update update) {
  depend_on_parameters(optimizer);
  const std::vector<bool> has_grad = which_have_grads(optimizer);
  const auto [buffers, numbers] = trace.supply([&optimizer, update, has_grad](engine::CallInputs& supply) {
    ParameterUpdater step(optimizer);
    step.supply_ = &supply;
    step.update_all(update, has_grad);
    supply.undo = [&optimizer, changes = std::move(step.changes_)] { changes.undo(optimizer); };
  });
  ParameterUpdater step(optimizer);
  step.is_recording_ = true;
  step.buffers_ = buffers;
  step.numbers_ = numbers;
  step.update_all(update, has_grad);
}

void ParameterUpdater::update_all(Update update, const std::vector<bool>& has_grad) {
  const NoGradGuard no_grad;
  try {
    size_t position = 0;
    for (const OptimizerParamGroup& group : optimizer_.param_groups()) {
      const OptimizerOptions& options = options_of(optimizer_, group);
      for (const Tensor& parameter : group.params()) {
        if (has_grad.at(position++)) update(*this, parameter, options);
      }
    }
    batch_.run();
  } catch (...) {
    changes_.undo(optimizer_);
    throw;
  }
}

void ParameterUpdater::add_call(engine::FusedBody body, engine::Needs& needs) {
  if (supply_ != nullptr) {
    supply_->key.push_back(reinterpret_cast<intptr_t>(body));
    supply_->key.insert(supply_->key.end(), needs.attributes.begin(), needs.attributes.end());
    for (const Operand& operand : needs.operands) {
      if (operand.kind == Operand::Kind::kNumber) supply_->numbers.emplace_back(operand.number.toDouble());
    }
  } else if (is_recording_) {
    for (Operand& operand : needs.operands) {
      if (operand.kind == Operand::Kind::kNumber) operand = {Operand::Kind::kTensor, &take_first(numbers_)};
    }
    engine::run_fused(body, needs);
  } else {
    batch_.add_call(body, needs);
  }
}

int64_t ParameterUpdater::count(int64_t& steps) {
  if (is_recording_) return steps;
  changes_.counted.push_back(&steps);
  return ++steps;
}

engine::Written ParameterUpdater::buffer(Tensor& tensor, const Tensor& parameter, bool is_used, double initial) {
  static const Tensor& kUnused = *new Tensor;
  if (supply_ != nullptr) supply_->key.push_back(static_cast<int64_t>(is_used));
  if (!is_used) return engine::written(kUnused);
  if (is_recording_) return engine::written(take_first(buffers_));

  const auto replace = [&](const Tensor& fresh) {
    changes_.replaced.emplace_back(&tensor, std::exchange(tensor, fresh));
  };
  if (!tensor.defined()) replace(full_like(parameter, initial));
  if (!tensor.is_same_size(parameter)) {
    fail("Optimizer: a parameter has shape {}, but its state has shape {}. Erase that from state() to start afresh",
         parameter.sizes(), tensor.sizes());
  }
  if (tensor.dtype() != parameter.dtype() || tensor.device() != parameter.device()) {
    replace(tensor.to(parameter.options()));
  }
  if (supply_ != nullptr) supply_->tensors.push_back(tensor);
  return engine::written(tensor);
}

void ParameterUpdater::Changes::undo(Optimizer& optimizer) const {
  for (int64_t* steps : counted) --*steps;
  for (const auto& [place, before] : replaced) *place = before;
  for (void* parameter : added) optimizer.state_.erase(parameter);
}

}  // namespace astern::optim
