#include "astern/nn/optim/sgd.h"

#include "nn/optim/options.h"
#include "nn/optim/updater.h"

namespace astern::optim {
namespace {

constexpr auto kSgdUpdate = [](const Tensor& parameter, const Tensor& velocity, const Tensor& grad, const Tensor& lr,
                               const Tensor& momentum, const Tensor& undamped, const Tensor& weight_decay, bool decays,
                               bool nesterov) {
  Tensor direction = decays ? grad + parameter * weight_decay : grad;
  if (velocity.defined()) {
    velocity.copy_(velocity * momentum + direction * undamped);
    direction = nesterov ? direction + velocity * momentum : velocity;
  }
  parameter.sub_(direction * lr);
};

void update_sgd(ParameterUpdater& step, const Tensor& parameter, const OptimizerOptions& group) {
  const auto& options = static_cast<const SGDOptions&>(group);
  const bool has_momentum = options.momentum() != 0;
  Tensor none;
  Tensor& velocity = has_momentum ? step.state<SGDParamState>(parameter).momentum_buffer() : none;
  // The first velocity is the gradient itself: undamped, and added to -0.0, which changes no value.
  const double undamped = velocity.defined() ? 1 - options.dampening() : 1;
  step.add(kSgdUpdate, step.unversioned(parameter), step.buffer(velocity, parameter, has_momentum, -0.0),
           parameter.grad(), Scalar(options.lr()), Scalar(options.momentum()), Scalar(undamped),
           Scalar(options.weight_decay()), options.weight_decay() != 0, options.nesterov());
}

}  // namespace

void SGDOptions::check() const {
  check_not_negative("SGD", "lr", lr_);
  check_not_negative("SGD", "momentum", momentum_);
  check_not_negative("SGD", "weight_decay", weight_decay_);
  if (nesterov_ && (momentum_ == 0 || dampening_ != 0)) {
    fail("SGD: nesterov needs momentum and no dampening, but they are {} and {}", momentum_, dampening_);
  }
}

std::vector<Field> SGDOptions::fields() {
  return {ASTERN_OPTION_FIELD(lr), ASTERN_OPTION_FIELD(momentum), ASTERN_OPTION_FIELD(dampening),
          ASTERN_OPTION_FIELD(weight_decay), ASTERN_OPTION_FIELD(nesterov)};
}

std::vector<Field> SGDParamState::fields() { return {{"momentum_buffer", &momentum_buffer_}}; }

Tensor SGD::step(LossClosure closure) { return ParameterUpdater::take(*this, closure, update_sgd); }

}  // namespace astern::optim
