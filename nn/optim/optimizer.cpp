#include "astern/nn/optim/optimizer.h"

#include <typeinfo>

#include "astern/engine/modes.h"
#include "core/check.h"
#include "nn/gradients.h"

namespace astern::optim {
namespace {

void check_same_type(const OptimizerOptions& options, const OptimizerOptions& defaults) {
  if (typeid(options) != typeid(defaults)) fail("Optimizer: a group's options are those of another kind of optimiser");
}

}  // namespace

double OptimizerOptions::get_lr() const { fail("get_lr: these options have no learning rate; override get_lr"); }
void OptimizerOptions::set_lr(double /*lr*/) { fail("set_lr: these options have no learning rate; override set_lr"); }

OptimizerOptions& OptimizerParamGroup::options() {
  return const_cast<OptimizerOptions&>(std::as_const(*this).options());
}

const OptimizerOptions& OptimizerParamGroup::options() const {
  if (!has_options()) fail("OptimizerParamGroup: this group has no options");
  return *options_;
}

Optimizer::Optimizer(const std::vector<OptimizerParamGroup>& param_groups, std::unique_ptr<OptimizerOptions> defaults)
    : defaults_(std::move(defaults)) {
  if (!defaults_) fail("Optimizer: the default options are null");
  defaults_->check();
  for (const OptimizerParamGroup& group : param_groups) add_param_group(group);
}

Optimizer::Optimizer(std::vector<Tensor> parameters, std::unique_ptr<OptimizerOptions> defaults)
    : Optimizer(std::vector{OptimizerParamGroup(std::move(parameters))}, std::move(defaults)) {}

void Optimizer::add_param_group(const OptimizerParamGroup& param_group) {
  for (const Tensor& parameter : param_group.params()) {
    if (!parameter.defined()) fail("Optimizer: a parameter is undefined");
    if (!parameter.is_leaf()) fail("Optimizer: the parameter of shape {} is not a leaf", parameter.sizes());
    if (state_.contains(parameter.impl().get())) {
      fail("Optimizer: the parameter of shape {} is already in another group", parameter.sizes());
    }
  }
  OptimizerParamGroup group = param_group;
  if (group.has_options()) {
    check_same_type(group.options(), *defaults_);
    group.options().inherit(*defaults_);
    group.options().check();
  } else {
    group.set_options(defaults_->clone());
  }
  param_groups_.push_back(std::move(group));
}

void Optimizer::zero_grad(bool set_to_none) {
  for (const OptimizerParamGroup& group : param_groups_) {
    for (const Tensor& parameter : group.params()) nn::zero_grad_of(parameter, set_to_none);
  }
}

size_t Optimizer::size() const {
  size_t count = 0;
  for (const OptimizerParamGroup& group : param_groups_) count += group.params().size();
  return count;
}

Tensor Optimizer::step_each(const LossClosure& closure, Update update) {
  Tensor loss;
  if (closure) {
    const AutoGradMode grad_mode(true);
    loss = closure();
  }
  const NoGradGuard no_grad;
  for (const OptimizerParamGroup& group : param_groups_) {
    check_same_type(group.options(), *defaults_);
    for (const Tensor& parameter : group.params()) {
      if (!parameter.grad().defined()) continue;
      void* key = parameter.impl().get();
      if (const auto known = state_.find(key); known != state_.end()) {
        update(parameter, group.options(), known->second);
      } else {
        std::unique_ptr<OptimizerParamState> state;
        update(parameter, group.options(), state);
        if (state) state_.emplace(key, std::move(state));
      }
    }
  }
  return loss;
}

}  // namespace astern::optim
