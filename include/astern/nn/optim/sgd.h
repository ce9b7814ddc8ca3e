#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "astern/nn/arg.h"
#include "astern/nn/optim/optimizer.h"

#pragma GCC visibility push(default)
namespace astern::optim {

/// `lr` has no default. The optimiser throws when it is given a negative `lr`, `momentum` or `weight_decay`.
struct SGDOptions : OptimizerCloneableOptions<SGDOptions> {
  SGDOptions(double lr) : lr_is_set_(true), lr_(lr) {}

  double get_lr() const override { return lr(); }
  void set_lr(double lr) override { this->lr(lr); }

  ASTERN_OPTIMIZER_ARG(double, lr);
  /// How much of the velocity is kept at each step. With 0, there is none.
  ASTERN_OPTIMIZER_ARG(double, momentum) = 0;
  /// The share of each gradient, after the first, that is kept out of the momentum.
  ASTERN_OPTIMIZER_ARG(double, dampening) = 0;
  /// Adds this multiple of the parameter to its gradient.
  ASTERN_OPTIMIZER_ARG(double, weight_decay) = 0;
  /// Needs momentum, and no dampening.
  ASTERN_OPTIMIZER_ARG(bool, nesterov) = false;

 private:
  void check() const override;
  std::vector<Field> fields() override;
};

/// A parameter's velocity, in its shape, which starts as its first gradient. It is kept only with `momentum`.
struct SGDParamState : OptimizerCloneableParamState<SGDParamState> {
  ASTERN_ARG(Tensor, momentum_buffer);

 private:
  std::vector<Field> fields() override;
};

/// Stochastic gradient descent. As in LibTorch, it writes through `data()`, so a graph that saved a parameter before a
/// step sees the new values and raises no error.
class SGD : public Optimizer {
 public:
  explicit SGD(const std::vector<OptimizerParamGroup>& param_groups, const SGDOptions& defaults)
      : Optimizer(param_groups, defaults.clone()) {}
  explicit SGD(std::vector<Tensor> params, const SGDOptions& defaults)
      : Optimizer(std::move(params), defaults.clone()) {}

  Tensor step(LossClosure closure = nullptr) override;

 private:
  std::unique_ptr<OptimizerParamState> make_param_state() const override { return SGDParamState().clone(); }
};

}  // namespace astern::optim
#pragma GCC visibility pop
