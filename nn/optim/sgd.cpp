#include "astern/nn/optim/sgd.h"

#include "engine/fused.h"
#include "nn/optim/field.h"
#include "nn/optim/options.h"

namespace astern::optim {
namespace {

using engine::written;

enum class Momentum : uint8_t { kNone, kStarting, kRunning };

constexpr auto kUpdate = [](const Tensor& parameter, const Tensor& buffer, const Tensor& grad, const Tensor& lr,
                            const Tensor& momentum, const Tensor& undamped, const Tensor& weight_decay, Momentum phase,
                            bool decays, bool nesterov) {
  Tensor direction = decays ? grad + parameter * weight_decay : grad;
  if (phase != Momentum::kNone) {
    buffer.copy_(phase == Momentum::kStarting ? direction : buffer * momentum + direction * undamped);
    direction = nesterov ? direction + buffer * momentum : buffer;
  }
  parameter.sub_(direction * lr);
};

void update(const Tensor& parameter, const OptimizerOptions& group, std::unique_ptr<OptimizerParamState>& state) {
  const auto& options = static_cast<const SGDOptions&>(group);
  Momentum phase = Momentum::kNone;
  Tensor buffer;
  if (options.momentum() != 0) {
    phase = state ? Momentum::kRunning : Momentum::kStarting;
    if (!state) state = SGDParamState().momentum_buffer(empty_like(parameter)).clone();
    buffer = static_cast<SGDParamState&>(*state).momentum_buffer();
  }
  engine::fused(kUpdate, written(parameter.data()), written(buffer), parameter.grad(), Scalar(options.lr()),
                Scalar(options.momentum()), Scalar(1 - options.dampening()), Scalar(options.weight_decay()), phase,
                options.weight_decay() != 0, options.nesterov());
}

}  // namespace

void SGDOptions::inherit(const OptimizerOptions& defaults) {
  // The learning rate has no default, so a group's own always stands.
  const SGDOptions initial(lr_), &theirs = static_cast<const SGDOptions&>(defaults);
  inherit_option(momentum_, initial.momentum_, theirs.momentum_);
  inherit_option(dampening_, initial.dampening_, theirs.dampening_);
  inherit_option(weight_decay_, initial.weight_decay_, theirs.weight_decay_);
  inherit_option(nesterov_, initial.nesterov_, theirs.nesterov_);
}

void SGDOptions::check() const {
  check_not_negative("SGD", "lr", lr_);
  check_not_negative("SGD", "momentum", momentum_);
  check_not_negative("SGD", "weight_decay", weight_decay_);
  if (nesterov_ && (momentum_ == 0 || dampening_ != 0)) {
    fail("SGD: nesterov needs momentum and no dampening, but they are {} and {}", momentum_, dampening_);
  }
}

std::vector<Field> SGDOptions::fields() {
  return {{"lr", &lr_},
          {"momentum", &momentum_},
          {"dampening", &dampening_},
          {"weight_decay", &weight_decay_},
          {"nesterov", &nesterov_}};
}

std::vector<Field> SGDParamState::fields() { return {{"momentum_buffer", &momentum_buffer_}}; }

Tensor SGD::step(LossClosure closure) { return step_each(closure, update); }

}  // namespace astern::optim
