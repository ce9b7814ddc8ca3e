#include "nn/optim/updater.h"

#include "dispatch/tape.h"
#include "nn/optim/options.h"

namespace astern::optim {
namespace {

using engine::CallWatch;
using Operand = engine::Needs::Operand;

std::vector<bool> which_have_grads(const Optimizer& optimizer) {
  std::vector<bool> has_grad;
  for (const OptimizerParamGroup& group : optimizer.param_groups()) {
    for (const Tensor& parameter : group.params()) has_grad.push_back(parameter.grad().defined());
  }
  return has_grad;
}

const OptimizerOptions& options_of(const Optimizer& optimizer, const OptimizerParamGroup& group) {
  const CallWatch::Pause no_watch;
  check_same_kind(group.options(), optimizer.defaults());
  return group.options();
}

void add_parameters(const Optimizer& optimizer, std::vector<int64_t>& key) {
  for (const OptimizerParamGroup& group : optimizer.param_groups()) {
    for (const Tensor& parameter : group.params()) key.push_back(reinterpret_cast<intptr_t>(parameter.impl().get()));
  }
}

}  // namespace

Tensor call_with_grad(const Optimizer::LossClosure& closure) {
  const AutoGradMode grad_mode(true);
  return closure ? closure() : Tensor();
}

Tensor ParameterUpdater::take(Optimizer& optimizer, const Optimizer::LossClosure& closure, Update update) {
  Tensor loss = call_with_grad(closure);
  if (CallWatch* watch = CallWatch::active()) {
    take_watched(*watch, optimizer, update);
  } else {
    ParameterUpdater(optimizer).update_all(update, which_have_grads(optimizer));
  }
  return loss;
}

// The caller goes on to use each parameter's `grad`, so no other tensor can come to have one of the addresses
// unnoticed.
void ParameterUpdater::depend_on_parameters(const Optimizer& optimizer) {
  CallWatch* watch = CallWatch::active();
  if (watch == nullptr) return;
  optimizer.presence_.get();
  std::vector<int64_t> key;
  add_parameters(optimizer, key);
  watch->note_supply([&optimizer](engine::Supply& supply) { add_parameters(optimizer, supply.key); }, std::move(key),
                     watch->notes().num_marks);
}

void ParameterUpdater::take_watched(CallWatch& watch, Optimizer& optimizer, Update update) {
  depend_on_parameters(optimizer);
  const std::vector<bool> has_grad = which_have_grads(optimizer);
  const int32_t first_mark = watch.notes().num_marks;
  engine::Supply first;
  ParameterUpdater step(optimizer);
  step.supply_ = &first;
  step.update_all(update, has_grad);

  const auto supplier = [&optimizer, update, has_grad](engine::Supply& supply) {
    ParameterUpdater later(optimizer);
    later.supply_ = &supply;
    later.only_supplies_ = true;
    later.update_all(update, has_grad);
    supply.undo = [&optimizer, changes = std::move(later.changes_)] { changes.undo(optimizer); };
  };
  watch.note_supply(supplier, std::move(first.key), first_mark);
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
    for (Operand& operand : needs.operands) {
      if (operand.kind != Operand::Kind::kNumber) continue;
      const Scalar value = operand.number.toDouble();
      if (only_supplies_) {
        supply_->numbers.push_back(value);
      } else {
        operand = {Operand::Kind::kTensor, &aliases_.emplace_back(CallWatch::active()->marked_number(value))};
      }
    }
  }
  if (!only_supplies_) batch_.add_call(body, needs);
}

int64_t ParameterUpdater::count(int64_t& steps) {
  changes_.counted.push_back(&steps);
  return ++steps;
}

engine::Written ParameterUpdater::buffer(Tensor& tensor, const Tensor& parameter, bool is_used, double initial) {
  static const Tensor& kUnused = *new Tensor;
  if (supply_ != nullptr) supply_->key.push_back(static_cast<int64_t>(is_used));
  if (!is_used) return engine::written(kUnused);

  const dispatch::Tape::Pause no_tape;  // So that the first step has the program of those that follow.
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
  if (supply_ != nullptr) supply_->key.push_back(reinterpret_cast<intptr_t>(engine::array_of(tensor).storage().get()));
  return engine::written(tensor);
}

void ParameterUpdater::Changes::undo(Optimizer& optimizer) const {
  for (int64_t* steps : counted) --*steps;
  for (const auto& [place, before] : replaced) *place = before;
  for (void* parameter : added) optimizer.state_.erase(parameter);
}

}  // namespace astern::optim
