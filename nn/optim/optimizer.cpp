#include "astern/nn/optim/optimizer.h"

#include "core/check.h"
#include "engine/complex.h"
#include "nn/gradients.h"
#include "nn/optim/options.h"
#include "nn/optim/updater.h"

namespace astern::optim {
namespace {

// As in Python, a complex parameter is stepped as a pair of real ones.
std::vector<Tensor> as_real(std::vector<Tensor> parameters) {
  for (Tensor& parameter : parameters) parameter = Tensor(engine::parts_of(parameter));
  return parameters;
}

void check_new_parameters(const std::vector<Tensor>& parameters, const std::vector<OptimizerParamGroup>& groups,
                          const Optimizer::State& state) {
  std::unordered_map<const void*, size_t> group_of;
  for (size_t group = 0; group < groups.size(); ++group) {
    for (const Tensor& parameter : groups[group].params()) group_of.emplace(parameter.impl().get(), group);
  }
  for (const Tensor& parameter : parameters) {
    if (!parameter.defined()) fail("Optimizer: a parameter is undefined");
    if (!parameter.is_leaf()) fail("Optimizer: the parameter of shape {} is not a leaf", parameter.sizes());
    if (const auto found = group_of.find(parameter.impl().get()); found != group_of.end()) {
      fail(
          "Optimizer: the parameter of shape {} is already in another group, number {}, and would be stepped twice. "
          "List it in one group only",
          parameter.sizes(), found->second);
    }
    if (state.contains(parameter.impl().get())) {
      fail("Optimizer: the parameter of shape {} still has state from another group. Erase that from state() first",
           parameter.sizes());
    }
  }
}

// A frozen function can repeat only the steps of the library's own first-order optimisers, so it has to run if it
// has other access to options or state.
void refuse_to_freeze() {
  dispatch::SideEffectWatch::note(
      "reads or changes an optimiser's options or state, as LBFGS and optimisers of your own do");
}

}  // namespace

double OptimizerOptions::get_lr() const { fail("get_lr: these options have no learning rate; override get_lr"); }
void OptimizerOptions::set_lr(double /*lr*/) { fail("set_lr: these options have no learning rate; override set_lr"); }

OptimizerOptions& OptimizerParamGroup::options() {
  return const_cast<OptimizerOptions&>(std::as_const(*this).options());
}

const OptimizerOptions& OptimizerParamGroup::options() const {
  refuse_to_freeze();
  if (!has_options()) fail("OptimizerParamGroup: this group has no options");
  return *options_;
}

void OptimizerParamGroup::set_options(std::unique_ptr<OptimizerOptions> options) {
  refuse_to_freeze();
  options_ = std::move(options);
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
  dispatch::SideEffectWatch::note("makes an optimiser, or adds to one");
  OptimizerParamGroup group = param_group;
  group.params() = as_real(group.params());
  check_new_parameters(group.params(), param_groups_, state_);
  if (!group.has_options()) group.set_options(defaults_->clone());
  check_same_kind(group.options(), *defaults_);
  inherit_options(group.options().fields(), defaults_->fields());
  group.options().check();
  param_groups_.push_back(std::move(group));
}

void Optimizer::zero_grad(bool set_to_none) {
  ParameterUpdater::depend_on_parameters(*this);
  for (const OptimizerParamGroup& group : param_groups_) {
    for (const Tensor& parameter : group.params()) nn::zero_grad_of(parameter, set_to_none);
  }
}

std::vector<Tensor>& Optimizer::parameters() {
  return const_cast<std::vector<Tensor>&>(std::as_const(*this).parameters());
}

const std::vector<Tensor>& Optimizer::parameters() const {
  if (param_groups_.empty()) fail("Optimizer: there is no group of parameters; call add_param_group");
  return param_groups_[0].params();
}

void Optimizer::add_parameters(const std::vector<Tensor>& parameters) {
  const std::vector<Tensor> added = as_real(parameters);
  dispatch::SideEffectWatch::note("adds to an optimiser");
  check_new_parameters(added, param_groups_, state_);
  std::vector<Tensor>& known = this->parameters();
  known.insert(known.end(), added.begin(), added.end());
}

const Optimizer::State& Optimizer::state() const {
  refuse_to_freeze();
  return state_;
}

const OptimizerOptions& Optimizer::defaults() const {
  refuse_to_freeze();
  return *defaults_;
}

size_t Optimizer::size() const {
  size_t count = 0;
  for (const OptimizerParamGroup& group : param_groups_) count += group.params().size();
  return count;
}

}  // namespace astern::optim
