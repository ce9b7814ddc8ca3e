#include "astern/nn/optim/adagrad.h"

#include "nn/optim/options.h"
#include "nn/optim/updater.h"

namespace astern::optim {
namespace {

constexpr auto kAdagradUpdate = [](const Tensor& parameter, const Tensor& sum, const Tensor& raw_grad, const Tensor& lr,
                                   const Tensor& eps, const Tensor& weight_decay, bool decays) {
  const Tensor grad = decays ? raw_grad + parameter * weight_decay : raw_grad;
  sum.add_(unrounded(grad) * grad);
  parameter.sub_(unrounded(grad) * lr / (sum.sqrt() + eps));
};

void update_adagrad(ParameterUpdater& step, const Tensor& parameter, const OptimizerOptions& group) {
  const auto& options = static_cast<const AdagradOptions&>(group);
  auto& state = step.state<AdagradParamState>(parameter);
  const auto earlier_steps = static_cast<double>(step.count(state.step()) - 1);
  step.add(kAdagradUpdate, engine::written(parameter),
           step.buffer(state.sum(), parameter, /*is_used=*/true, options.initial_accumulator_value()), parameter.grad(),
           Scalar(options.lr() / (1 + earlier_steps * options.lr_decay())), Scalar(options.eps()),
           Scalar(options.weight_decay()), options.weight_decay() != 0);
}

}  // namespace

void AdagradOptions::check() const {
  check_not_negative("Adagrad", "lr", lr_);
  check_not_negative("Adagrad", "lr_decay", lr_decay_);
  check_not_negative("Adagrad", "weight_decay", weight_decay_);
  check_not_negative("Adagrad", "initial_accumulator_value", initial_accumulator_value_);
  check_not_negative("Adagrad", "eps", eps_);
}

std::vector<Field> AdagradOptions::fields() {
  return {ASTERN_OPTION_FIELD(lr), ASTERN_OPTION_FIELD(lr_decay), ASTERN_OPTION_FIELD(weight_decay),
          ASTERN_OPTION_FIELD(initial_accumulator_value), ASTERN_OPTION_FIELD(eps)};
}

std::vector<Field> AdagradParamState::fields() { return {{"sum", &sum_}, {"step", &step_}}; }

Adagrad::Adagrad(const std::vector<OptimizerParamGroup>& param_groups, const AdagradOptions& defaults)
    : Optimizer(param_groups, defaults.clone()) {
  for (const OptimizerParamGroup& group : param_groups_) {
    const double initial = static_cast<const AdagradOptions&>(group.options()).initial_accumulator_value();
    for (const Tensor& parameter : group.params()) {
      state_of<AdagradParamState>(*this, parameter).sum(full_like(parameter, initial));
    }
  }
}

Tensor Adagrad::step(LossClosure closure) { return ParameterUpdater::take(*this, closure, update_adagrad); }

}  // namespace astern::optim
