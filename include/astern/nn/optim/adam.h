#pragma once

#include <cstdint>
#include <tuple>
#include <utility>
#include <vector>

#include "astern/nn/arg.h"
#include "astern/nn/optim/optimizer.h"

#pragma GCC visibility push(default)
namespace astern::optim {

/// No number may be negative: the optimiser throws when it is given one.
struct AdamOptions : OptimizerCloneableOptions<AdamOptions> {
  /// For the gradient, then for its square.
  using betas_t = std::tuple<double, double>;

  AdamOptions() = default;
  AdamOptions(double lr) : lr_is_set_(true), lr_(lr) {}

  double get_lr() const override { return lr(); }
  void set_lr(double lr) override { this->lr(lr); }

  ASTERN_OPTIMIZER_ARG(double, lr) = 1e-3;
  /// How much of the averages of the gradient and of its square is kept at each step; each from 0 to below 1.
  ASTERN_OPTIMIZER_ARG(betas_t, betas) = { 0.9, 0.999 };
  /// Added to the root that divides the average gradient.
  ASTERN_OPTIMIZER_ARG(double, eps) = 1e-8;
  /// Adds this multiple of the parameter to its gradient.
  ASTERN_OPTIMIZER_ARG(double, weight_decay) = 0;
  /// Scales by the largest average square so far, rather than the latest.
  ASTERN_OPTIMIZER_ARG(bool, amsgrad) = false;

 private:
  void check() const override;
  std::vector<Field> fields() override;
};

/// How many steps a parameter has taken, and the averages of its gradient and of the square, in its shape. They are
/// stored without the correction for starting at zero.
struct AdamParamState : OptimizerCloneableParamState<AdamParamState> {
  ASTERN_ARG(int64_t, step) = 0;
  ASTERN_ARG(Tensor, exp_avg);
  ASTERN_ARG(Tensor, exp_avg_sq);
  /// Undefined without `amsgrad`.
  ASTERN_ARG(Tensor, max_exp_avg_sq);

 private:
  std::vector<Field> fields() override;
};

/// Steps along the average gradient, divided by the root of its average square.
class Adam : public Optimizer {
 public:
  explicit Adam(const std::vector<OptimizerParamGroup>& param_groups, const AdamOptions& defaults = {})
      : Optimizer(param_groups, defaults.clone()) {}
  explicit Adam(std::vector<Tensor> params, const AdamOptions& defaults = {})
      : Optimizer(std::move(params), defaults.clone()) {}

  Tensor step(LossClosure closure = nullptr) override;

 private:
  std::unique_ptr<OptimizerParamState> make_param_state() const override { return AdamParamState().clone(); }
};

}  // namespace astern::optim
#pragma GCC visibility pop
