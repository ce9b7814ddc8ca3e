#pragma once

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "astern/nn/arg.h"
#include "astern/nn/optim/optimizer.h"

#pragma GCC visibility push(default)
namespace astern::optim {

/// No number may be negative: the optimiser throws when it is given one.
struct RMSpropOptions : OptimizerCloneableOptions<RMSpropOptions> {
  RMSpropOptions() = default;
  RMSpropOptions(double lr) : lr_is_set_(true), lr_(lr) {}

  double get_lr() const override { return lr(); }
  void set_lr(double lr) override { this->lr(lr); }

  ASTERN_OPTIMIZER_ARG(double, lr) = 1e-2;
  /// How much of each average is kept at each step.
  ASTERN_OPTIMIZER_ARG(double, alpha) = 0.99;
  /// Added to the root that divides the gradient.
  ASTERN_OPTIMIZER_ARG(double, eps) = 1e-8;
  /// Adds this multiple of the parameter to its gradient.
  ASTERN_OPTIMIZER_ARG(double, weight_decay) = 0;
  /// How much of the last step's direction is added to this one's.
  ASTERN_OPTIMIZER_ARG(double, momentum) = 0;
  /// Divides by the gradient's standard deviation instead.
  ASTERN_OPTIMIZER_ARG(bool, centered) = false;

 private:
  void check() const override;
  std::vector<Field> fields() override;
};

/// How many steps a parameter has taken, and its running averages, in its shape.
struct RMSpropParamState : OptimizerCloneableParamState<RMSpropParamState> {
  ASTERN_ARG(int64_t, step) = 0;
  ASTERN_ARG(Tensor, square_avg);
  /// Undefined without `momentum`.
  ASTERN_ARG(Tensor, momentum_buffer);
  /// Undefined without `centered`.
  ASTERN_ARG(Tensor, grad_avg);

 private:
  std::vector<Field> fields() override;
};

/// Steps along the gradient, divided by the root of its average square.
class RMSprop : public Optimizer {
 public:
  explicit RMSprop(const std::vector<OptimizerParamGroup>& param_groups, const RMSpropOptions& defaults = {})
      : Optimizer(param_groups, defaults.clone()) {}
  explicit RMSprop(std::vector<Tensor> params, const RMSpropOptions& defaults = {})
      : Optimizer(std::move(params), defaults.clone()) {}

  Tensor step(LossClosure closure = nullptr) override;

 private:
  std::unique_ptr<OptimizerParamState> make_param_state() const override { return RMSpropParamState().clone(); }
};

}  // namespace astern::optim
#pragma GCC visibility pop
