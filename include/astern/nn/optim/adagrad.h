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
struct AdagradOptions : OptimizerCloneableOptions<AdagradOptions> {
  AdagradOptions() = default;
  AdagradOptions(double lr) : lr_is_set_(true), lr_(lr) {}

  double get_lr() const override { return lr(); }
  void set_lr(double lr) override { this->lr(lr); }

  ASTERN_OPTIMIZER_ARG(double, lr) = 1e-2;
  /// After `n` steps, the rate is `lr / (1 + n * lr_decay)`.
  ASTERN_OPTIMIZER_ARG(double, lr_decay) = 0;
  /// Adds this multiple of the parameter to its gradient.
  ASTERN_OPTIMIZER_ARG(double, weight_decay) = 0;
  /// Where the sum of squares starts.
  ASTERN_OPTIMIZER_ARG(double, initial_accumulator_value) = 0;
  /// Added to the root that divides the gradient.
  ASTERN_OPTIMIZER_ARG(double, eps) = 1e-10;

 private:
  void check() const override;
  std::vector<Field> fields() override;
};

/// The sum of the squares of a parameter's gradients, in its shape, and how many steps it has taken.
struct AdagradParamState : OptimizerCloneableParamState<AdagradParamState> {
  ASTERN_ARG(Tensor, sum);
  ASTERN_ARG(int64_t, step) = 0;

 private:
  std::vector<Field> fields() override;
};

/// Steps along the gradient, divided by the root of the sum of its squares so far. The parameters that it is
/// constructed with have their state from the start.
class Adagrad : public Optimizer {
 public:
  explicit Adagrad(const std::vector<OptimizerParamGroup>& param_groups, const AdagradOptions& defaults = {});
  explicit Adagrad(std::vector<Tensor> params, const AdagradOptions& defaults = {})
      : Adagrad(std::vector{OptimizerParamGroup(std::move(params))}, defaults) {}

  Tensor step(LossClosure closure = nullptr) override;

 private:
  std::unique_ptr<OptimizerParamState> make_param_state() const override { return AdagradParamState().clone(); }
};

}  // namespace astern::optim
#pragma GCC visibility pop
