// Adam and AdamW, which differ only in where the weight decay goes.
#include "astern/nn/optim/adam.h"

#include <cmath>

#include "astern/nn/optim/adamw.h"
#include "nn/optim/options.h"
#include "nn/optim/updater.h"

namespace astern::optim {
namespace {

enum class Decay : uint8_t { kNone, kAddsToGradient, kScalesParameter };

// `1 - beta` is passed beside `beta`, since it would lose digits if it were worked out in float32.
constexpr auto kAdamUpdate = [](const Tensor& parameter, const Tensor& mean, const Tensor& square,
                                const Tensor& max_square, const Tensor& raw_grad, const Tensor& beta1,
                                const Tensor& rest1, const Tensor& beta2, const Tensor& rest2, const Tensor& step_size,
                                const Tensor& root_scale, const Tensor& eps, const Tensor& decay_factor, Decay decay) {
  const Tensor grad = decay == Decay::kAddsToGradient ? raw_grad + parameter * decay_factor : raw_grad;
  const Tensor start = decay == Decay::kScalesParameter ? parameter * decay_factor : parameter;
  mean.copy_(mean * beta1 + unrounded(grad) * rest1);
  square.copy_(square * beta2 + unrounded(grad) * rest2 * grad);
  const Tensor scale = max_square.defined() ? max_square.copy_(maximum(max_square, square)) : square;
  parameter.copy_(start - unrounded(mean) * step_size / (scale.sqrt() * root_scale + eps));
};

template <class Options, class State, Decay kDecay>
void update_adam(ParameterUpdater& step, const Tensor& parameter, const OptimizerOptions& group) {
  const auto& options = static_cast<const Options&>(group);
  auto& state = step.state<State>(parameter);

  // The averages start at zero, so the early ones are too small by these factors.
  const auto [beta1, beta2] = options.betas();
  const int64_t count = step.count(state.step());
  const double bias1 = 1 - std::pow(beta1, count), bias2 = 1 - std::pow(beta2, count);
  const double decay = options.weight_decay();

  step.add(
      kAdamUpdate, engine::written(parameter), step.buffer(state.exp_avg(), parameter),
      step.buffer(state.exp_avg_sq(), parameter), step.buffer(state.max_exp_avg_sq(), parameter, options.amsgrad()),
      parameter.grad(), Scalar(beta1), Scalar(1 - beta1), Scalar(beta2), Scalar(1 - beta2),
      Scalar(options.lr() / bias1), Scalar(1 / std::sqrt(bias2)), Scalar(options.eps()),
      Scalar(kDecay == Decay::kScalesParameter ? 1 - options.lr() * decay : decay), decay != 0 ? kDecay : Decay::kNone);
}

template <class Options>
void check_options(std::string_view name, const Options& options) {
  check_not_negative(name, "lr", options.lr());
  check_not_negative(name, "eps", options.eps());
  check_not_negative(name, "weight_decay", options.weight_decay());
  for (const double beta : {std::get<0>(options.betas()), std::get<1>(options.betas())}) {
    if (!(beta >= 0 && beta < 1)) fail("{}: each of betas must be from 0 to below 1, but one is {}", name, beta);
  }
}

template <class State>
std::vector<Field> state_fields(State& state) {
  return {{"step", &state.step()},
          {"exp_avg", &state.exp_avg()},
          {"exp_avg_sq", &state.exp_avg_sq()},
          {"max_exp_avg_sq", &state.max_exp_avg_sq()}};
}

}  // namespace

void AdamOptions::check() const { check_options("Adam", *this); }
std::vector<Field> AdamOptions::fields() {
  return {ASTERN_OPTION_FIELD(lr), ASTERN_OPTION_FIELD(betas), ASTERN_OPTION_FIELD(eps),
          ASTERN_OPTION_FIELD(weight_decay), ASTERN_OPTION_FIELD(amsgrad)};
}
std::vector<Field> AdamParamState::fields() { return state_fields(*this); }

Tensor Adam::step(LossClosure closure) {
  return ParameterUpdater::take(*this, closure, update_adam<AdamOptions, AdamParamState, Decay::kAddsToGradient>);
}

void AdamWOptions::check() const { check_options("AdamW", *this); }
std::vector<Field> AdamWOptions::fields() {
  return {ASTERN_OPTION_FIELD(lr), ASTERN_OPTION_FIELD(betas), ASTERN_OPTION_FIELD(eps),
          ASTERN_OPTION_FIELD(weight_decay), ASTERN_OPTION_FIELD(amsgrad)};
}
std::vector<Field> AdamWParamState::fields() { return state_fields(*this); }

Tensor AdamW::step(LossClosure closure) {
  return ParameterUpdater::take(*this, closure, update_adam<AdamWOptions, AdamWParamState, Decay::kScalesParameter>);
}

}  // namespace astern::optim
