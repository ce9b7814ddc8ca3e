#include "astern/nn/optim/rmsprop.h"

#include "nn/optim/options.h"
#include "nn/optim/updater.h"

namespace astern::optim {
namespace {

constexpr auto kRmspropUpdate = [](const Tensor& parameter, const Tensor& square, const Tensor& mean,
                                   const Tensor& velocity, const Tensor& raw_grad, const Tensor& lr,
                                   const Tensor& alpha, const Tensor& rest, const Tensor& eps, const Tensor& momentum,
                                   const Tensor& weight_decay, bool decays) {
  const Tensor grad = decays ? raw_grad + parameter * weight_decay : raw_grad;
  square.copy_(square * alpha + unrounded(grad) * rest * grad);
  if (mean.defined()) mean.copy_(mean * alpha + unrounded(grad) * rest);
  const Tensor spread = (mean.defined() ? square - mean * mean : square).sqrt() + eps;
  if (velocity.defined()) velocity.copy_(velocity * momentum + grad / spread);
  parameter.sub_(velocity.defined() ? unrounded(velocity) * lr : unrounded(grad) * lr / spread);
};

void update_rmsprop(ParameterUpdater& step, const Tensor& parameter, const OptimizerOptions& group) {
  const auto& options = static_cast<const RMSpropOptions&>(group);
  auto& state = step.state<RMSpropParamState>(parameter);
  step.count(state.step());
  step.add(kRmspropUpdate, engine::written(parameter), step.buffer(state.square_avg(), parameter),
           step.buffer(state.grad_avg(), parameter, options.centered()),
           step.buffer(state.momentum_buffer(), parameter, options.momentum() > 0), parameter.grad(),
           Scalar(options.lr()), Scalar(options.alpha()), Scalar(1 - options.alpha()), Scalar(options.eps()),
           Scalar(options.momentum()), Scalar(options.weight_decay()), options.weight_decay() != 0);
}

}  // namespace

void RMSpropOptions::check() const {
  check_not_negative("RMSprop", "lr", lr_);
  check_not_negative("RMSprop", "alpha", alpha_);
  check_not_negative("RMSprop", "eps", eps_);
  check_not_negative("RMSprop", "weight_decay", weight_decay_);
  check_not_negative("RMSprop", "momentum", momentum_);
}

std::vector<Field> RMSpropOptions::fields() {
  return {ASTERN_OPTION_FIELD(lr),           ASTERN_OPTION_FIELD(alpha),    ASTERN_OPTION_FIELD(eps),
          ASTERN_OPTION_FIELD(weight_decay), ASTERN_OPTION_FIELD(momentum), ASTERN_OPTION_FIELD(centered)};
}

std::vector<Field> RMSpropParamState::fields() {
  return {
      {"step", &step_}, {"square_avg", &square_avg_}, {"momentum_buffer", &momentum_buffer_}, {"grad_avg", &grad_avg_}};
}

Tensor RMSprop::step(LossClosure closure) { return ParameterUpdater::take(*this, closure, update_rmsprop); }

}  // namespace astern::optim
