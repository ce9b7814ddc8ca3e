// What the first-order optimisers' steps share.
#pragma once

#include <deque>
#include <utility>
#include <vector>

#include "astern/nn/optim/optimizer.h"
#include "core/check.h"
#include "engine/batch.h"
#include "engine/call_watch.h"

namespace astern::optim {

/// Returns the optimiser's state for `parameter`, and creates it on first use.
template <class State>
State& state_of(Optimizer& optimizer, const Tensor& parameter) {
  std::unique_ptr<OptimizerParamState>& slot = optimizer.state()[parameter.impl().get()];
  if (!slot) slot = std::make_unique<State>();
  auto* state = dynamic_cast<State*>(slot.get());
  if (state == nullptr) fail("Optimizer: a parameter's state is that of another kind of optimiser");
  return *state;
}

/// A factor of a small product, which half would round to zero. LibTorch's fused ops do not round it either.
inline Tensor unrounded(const Tensor& x) { return x.to(toOpMathType(x.dtype())); }

/// Calls `closure` with grad mode on and returns the loss, or an undefined tensor if there is no closure.
Tensor call_with_grad(const Optimizer::LossClosure& closure);

/// One step of an optimiser. It collects the updates of all parameters, so that similar ones share a kernel launch.
///
/// When a frozen function is skipped, its program has the arithmetic, and the step only supplies that with its scalars.
class ParameterUpdater {
 public:
  /// Updates one parameter, by adding one call to `step`. It must read no tensor's values: the options and the step
  /// count are passed as Scalars, and all other arithmetic is in the fused body. `options` has the same type as the
  /// optimiser's defaults.
  using Update = void (*)(ParameterUpdater& step, const Tensor& parameter, const OptimizerOptions& options);

  /// Calls `closure`, and then updates each parameter that has a gradient. If that throws, the state stays as it was.
  static Tensor take(Optimizer& optimizer, const Optimizer::LossClosure& closure, Update update);

  /// Makes a frozen function that is being watched run again if the optimiser's parameters change.
  static void depend_on_parameters(const Optimizer& optimizer);

  template <class State>
  State& state(const Tensor& parameter) {
    const engine::CallWatch::Pause no_watch;
    const size_t before = optimizer_.state_.size();
    State& state = state_of<State>(optimizer_, parameter);
    if (optimizer_.state_.size() != before) changes_.added.push_back(parameter.impl().get());
    return state;
  }

  /// Increments a state's step count, and returns the new count.
  int64_t count(int64_t& steps);

  /// Returns the state tensor `tensor` as an operand that the update writes, or an undefined operand if `is_used` is
  /// false. An undefined `tensor` is first created like `parameter` and filled with `initial`. It is converted if its
  /// dtype or device differs from the parameter's.
  engine::Written buffer(Tensor& tensor, const Tensor& parameter, bool is_used = true, double initial = 0);

  /// Returns the parameter as an operand that the update writes without advancing its version counter.
  engine::Written unversioned(const Tensor& parameter) {
    return engine::written(only_supplies_ ? parameter : aliases_.emplace_back(parameter.data()));
  }

  /// Adds a call of the fused `body`. The arguments are those of `engine::Batch::add`.
  template <class Body, class... Added>
  void add(Body /*body*/, const Added&... needs) {
    engine::Needs list;
    (list.add(needs), ...);
    add_call(engine::fused_body<Body, Added...>, list);
  }

 private:
  /// An undo log of this step's changes to the optimiser's state.
  struct Changes {
    void undo(Optimizer& optimizer) const;

    std::vector<int64_t*> counted;
    std::vector<std::pair<Tensor*, Tensor>> replaced;
    std::vector<void*> added;
  };

  explicit ParameterUpdater(Optimizer& optimizer) : optimizer_(optimizer), batch_(optimizer.size()) {}

  static void take_watched(engine::CallWatch& watch, Optimizer& optimizer, Update update);
  /// Calls `update` for each parameter that has a gradient, and runs `batch_`. `has_grad` has one flag for each
  /// parameter, group after group. If anything throws, the changes to the state are undone.
  void update_all(Update update, const std::vector<bool>& has_grad);
  void add_call(engine::FusedBody body, engine::Needs& needs);

  Optimizer& optimizer_;
  engine::Batch batch_;
  Changes changes_;
  std::deque<Tensor> aliases_;  // Operands that the batch borrows.

  engine::Supply* supply_ = nullptr;  // Null outside frozen functions.
  bool only_supplies_ = false;
};

}  // namespace astern::optim
