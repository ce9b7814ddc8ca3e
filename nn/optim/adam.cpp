#include "astern/nn/optim/adam.h"

#include <cmath>

#include "engine/fused.h"
#include "nn/optim/field.h"
#include "nn/optim/options.h"

namespace astern::optim {
namespace {

using engine::written;

// `1 - beta` is passed beside `beta`, since it would lose digits if it were worked out in float32.
constexpr auto kUpdate = [](const Tensor& parameter, const Tensor& mean, const Tensor& square, const Tensor& max_square,
                            const Tensor& raw_grad, const Tensor& beta1, const Tensor& rest1, const Tensor& beta2,
                            const Tensor& rest2, const Tensor& step_size, const Tensor& root_scale, const Tensor& eps,
                            const Tensor& weight_decay, bool decays, bool amsgrad) {
  const Tensor grad = decays ? raw_grad + parameter * weight_decay : raw_grad;
  mean.copy_(mean * beta1 + grad * rest1);
  square.copy_(square * beta2 + grad * rest2 * grad);
  if (amsgrad) max_square.copy_(maximum(max_square, square));
  parameter.sub_(mean * step_size / ((amsgrad ? max_square : square).sqrt() * root_scale + eps));
};

void update(const Tensor& parameter, const OptimizerOptions& group, std::unique_ptr<OptimizerParamState>& slot) {
  const auto& options = static_cast<const AdamOptions&>(group);
  if (!slot) slot = AdamParamState().exp_avg(zeros_like(parameter)).exp_avg_sq(zeros_like(parameter)).clone();
  auto& state = static_cast<AdamParamState&>(*slot);
  if (options.amsgrad() && !state.max_exp_avg_sq().defined()) state.max_exp_avg_sq(zeros_like(parameter));

  // The averages start at zero, so the early ones are too small by these factors.
  const auto [beta1, beta2] = options.betas();
  const int64_t step = state.step() + 1;
  const double bias1 = 1 - std::pow(beta1, step), bias2 = 1 - std::pow(beta2, step);

  engine::fused(kUpdate, written(parameter), written(state.exp_avg()), written(state.exp_avg_sq()),
                written(state.max_exp_avg_sq()), parameter.grad(), Scalar(beta1), Scalar(1 - beta1), Scalar(beta2),
                Scalar(1 - beta2), Scalar(options.lr() / bias1), Scalar(1 / std::sqrt(bias2)), Scalar(options.eps()),
                Scalar(options.weight_decay()), options.weight_decay() != 0, options.amsgrad());
  state.step(step);
}

}  // namespace

void AdamOptions::inherit(const OptimizerOptions& defaults) {
  const AdamOptions initial, &theirs = static_cast<const AdamOptions&>(defaults);
  inherit_option(lr_, initial.lr_, theirs.lr_);
  inherit_option(betas_, initial.betas_, theirs.betas_);
  inherit_option(eps_, initial.eps_, theirs.eps_);
  inherit_option(weight_decay_, initial.weight_decay_, theirs.weight_decay_);
  inherit_option(amsgrad_, initial.amsgrad_, theirs.amsgrad_);
}

void AdamOptions::check() const {
  check_not_negative("Adam", "lr", lr_);
  check_not_negative("Adam", "eps", eps_);
  check_not_negative("Adam", "weight_decay", weight_decay_);
  for (const double beta : {std::get<0>(betas_), std::get<1>(betas_)}) {
    if (!(beta >= 0 && beta < 1)) fail("Adam: each of betas must be from 0 to below 1, but one is {}", beta);
  }
}

std::vector<Field> AdamOptions::fields() {
  return {{"lr", &lr_}, {"betas", &betas_}, {"eps", &eps_}, {"weight_decay", &weight_decay_}, {"amsgrad", &amsgrad_}};
}

std::vector<Field> AdamParamState::fields() {
  return {{"step", &step_}, {"exp_avg", &exp_avg_}, {"exp_avg_sq", &exp_avg_sq_}, {"max_exp_avg_sq", &max_exp_avg_sq_}};
}

Tensor Adam::step(LossClosure closure) { return step_each(closure, update); }

}  // namespace astern::optim
