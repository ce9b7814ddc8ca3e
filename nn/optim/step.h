// What the first-order optimisers' steps share.
#pragma once

#include <deque>
#include <utility>
#include <vector>

#include "astern/nn/optim/optimizer.h"
#include "core/check.h"
#include "engine/batch.h"
#include "engine/function_trace.h"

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
///
/// In a compiled function the work is in two halves. On every call the updates only supply their state and their
/// numbers. On the traced one they then run again, and their arithmetic is recorded on stand-ins for those.
class Step {
 public:
  /// Adds one call to `step`. It reads no tensor's values: the options and the step count become Scalars, and the rest
  /// is in the fused body. `options` has the type of the optimiser's defaults.
  using Update = void (*)(Step& step, const Tensor& parameter, const OptimizerOptions& options);

  /// Calls `closure`, and then updates each parameter that has a gradient. If that throws, the state stays as it was.
  static Tensor take(Optimizer& optimizer, const Optimizer::LossClosure& closure, Update update);

  /// If a function is being traced, makes it depend on which parameters the optimiser has.
  static void depend_on_parameters(const Optimizer& optimizer);

  template <class State>
  State& state(const Tensor& parameter) {
    const engine::FunctionTrace::Scope own_business(nullptr);
    const size_t before = optimizer_.state_.size();
    State& state = state_of<State>(optimizer_, parameter);
    if (optimizer_.state_.size() != before) changes_.added.push_back(parameter.impl().get());
    return state;
  }

  /// Adds this step to a state's count, and returns the sum.
  int64_t count(int64_t& steps);

  /// A state's tensor, to be written beside `parameter`, or an undefined one unless `is_used`. It is first filled with
  /// `initial` if it is undefined, and converted if the parameter has been.
  engine::Written buffer(Tensor& tensor, const Tensor& parameter, bool is_used = true, double initial = 0);

  /// The parameter, to be written without autograd noticing.
  engine::Written unnoticed(const Tensor& parameter) {
    return engine::written(supply_ != nullptr ? parameter : aliases_.emplace_back(parameter.data()));
  }

  /// As `engine::Batch::add`.
  template <class Body, class... Added>
  void add(Body /*body*/, const Added&... needs) {
    engine::Needs list;
    (list.add(needs), ...);
    add_call(engine::fused_body<Body, Added...>, list);
  }

 private:
  /// What has been done to the optimiser's state.
  struct Changes {
    void undo(Optimizer& optimizer) const;

    std::vector<int64_t*> counted;
    std::vector<std::pair<Tensor*, Tensor>> replaced;
    std::vector<void*> added;
  };

  explicit Step(Optimizer& optimizer) : optimizer_(optimizer), batch_(optimizer.size()) {}

  static void trace(engine::FunctionTrace& trace, Optimizer& optimizer, Update update);
  /// `has_grad` counts through the groups. The `batch_` is run. If that throws, the changes are undone.
  void update_all(Update update, const std::vector<bool>& has_grad);
  void add_call(engine::FusedBody body, engine::Needs& needs);

  Optimizer& optimizer_;
  engine::Batch batch_;
  Changes changes_;
  std::deque<Tensor> aliases_;

  engine::CallInputs* supply_ = nullptr;  // In the first half.
  bool is_recording_ = false;             // In the second, where these are the stand-ins that are still to be used.
  TensorList buffers_, numbers_;
};

}  // namespace astern::optim
