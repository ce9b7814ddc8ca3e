// What the first-order optimisers' steps share.
#pragma once

#include <deque>
#include <vector>

#include "astern/nn/optim/optimizer.h"
#include "core/check.h"
#include "engine/batch.h"

namespace astern::optim {

/// A parameter's state, which is made on first need.
template <class State>
State& state_of(Optimizer& optimizer, const Tensor& parameter) {
  std::unique_ptr<OptimizerParamState>& slot = optimizer.state()[parameter.impl().get()];
  if (!slot) slot = std::make_unique<State>();
  auto* state = dynamic_cast<State*>(slot.get());
  if (state == nullptr) fail("Optimizer: a parameter's state is that of another kind of optimiser");
  return *state;
}

/// The closure's result, with grad mode on; undefined if there is no closure.
Tensor call_with_grad(const Optimizer::LossClosure& closure);

/// The updates of all parameters, collected so that those which are alike share a launch.
class Step {
 public:
  /// Adds one call to `step`. It reads no tensor's values: the options and the step count become Scalars, and the rest
  /// is in the fused body. `options` has the type of the optimiser's defaults.
  using Update = void (*)(Step& step, const Tensor& parameter, const OptimizerOptions& options);

  /// Calls `closure`, and then updates each parameter that has a gradient. If that throws, no step is counted.
  static Tensor take(Optimizer& optimizer, const Optimizer::LossClosure& closure, Update update);

  template <class State>
  State& state(const Tensor& parameter) {
    return state_of<State>(optimizer_, parameter);
  }

  /// Adds this step to a state's count, and returns the sum.
  int64_t count(int64_t& steps);

  /// A state's tensor, to be written beside `parameter`, or an undefined one unless `is_used`. It is first filled with
  /// `initial` if it is undefined, and converted if the parameter has been.
  static engine::Written buffer(Tensor& tensor, const Tensor& parameter, bool is_used = true, double initial = 0);

  /// The parameter, to be written without autograd noticing.
  engine::Written unnoticed(const Tensor& parameter) {
    return engine::written(aliases_.emplace_back(parameter.data()));
  }

  /// As `engine::Batch::add`.
  template <class Body, class... Added>
  void add(Body body, const Added&... needs) {
    batch_.add(body, needs...);
  }

 private:
  explicit Step(Optimizer& optimizer) : optimizer_(optimizer), batch_(optimizer.size()) {}

  Optimizer& optimizer_;
  engine::Batch batch_;
  std::vector<int64_t*> counted_;
  std::deque<Tensor> aliases_;
};

}  // namespace astern::optim
