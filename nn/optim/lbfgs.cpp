#include "astern/nn/optim/lbfgs.h"

#include <algorithm>
#include <cmath>

#include "nn/optim/line_search.h"
#include "nn/optim/options.h"
#include "nn/optim/updater.h"

namespace astern::optim {
namespace {

using engine::fused;
using engine::written;

// An iteration that found less curvature than this would spoil the estimate, and is not remembered.
constexpr double kLeastCurvature = 1e-10;

double largest_magnitude(const Tensor& vector) {
  return fused([](const Tensor& x) { return x.abs().max(); }, vector).item<double>();
}

// The loss as a function of one vector, which holds all parameters end to end.
class Objective {
 public:
  Objective(const std::vector<Tensor>& parameters, const Optimizer::LossClosure& closure, int64_t& total_calls)
      : parameters_(parameters), closure_(closure), total_calls_(total_calls) {}

  int64_t calls() const { return calls_; }

  Tensor loss() {
    Tensor loss = call_with_grad(closure_);
    if (!loss.defined()) fail("LBFGS: the closure must return the loss, but gave an undefined tensor");
    ++calls_;
    ++total_calls_;
    return loss;
  }

  // The flat gradient that the last call of `loss` left.
  Tensor grad() const {
    std::vector<Tensor> parts;
    parts.reserve(parameters_.size());
    for (const Tensor& x : parameters_) parts.push_back((x.grad().defined() ? x.grad() : zeros_like(x)).reshape(-1));
    return cat(parts);
  }

  // Each probe comes from the same `origin`, so neither rounding nor a closure's own changes build up.
  Probe search_along(const Tensor& direction, const Probe& start, double first_distance) {
    std::vector<Tensor> origin;
    origin.reserve(parameters_.size());
    for (const Tensor& parameter : parameters_) origin.push_back(parameter.clone());
    const auto probe_at = [&](double distance) {
      move(origin, direction, distance);
      const auto value = loss().item<double>();
      const Tensor gradient = grad();
      return Probe{distance, value, gradient.dot(direction).item<double>(), gradient};
    };
    Probe found = search_strong_wolfe(probe_at, start, first_distance, largest_magnitude(direction));
    move(origin, direction, found.distance);
    return found;
  }

  void move_along(const Tensor& direction, double distance) const {
    constexpr auto add = [](const Tensor& x, const Tensor& part, const Tensor& t) { x.add_(part * t); };
    const std::vector<Tensor> parts = parts_of(direction);
    engine::Batch batch(parts.size());
    for (size_t i = 0; i < parts.size(); ++i) batch.add(add, written(parameters_[i]), parts[i], Scalar(distance));
    batch.run();
  }

 private:
  void move(const std::vector<Tensor>& origin, const Tensor& direction, double distance) const {
    engine::Batch batch(origin.size());
    constexpr auto copy = [](const Tensor& x, const Tensor& source) { x.copy_(source); };
    for (size_t i = 0; i < origin.size(); ++i) batch.add(copy, written(parameters_[i]), origin[i]);
    batch.run();
    move_along(direction, distance);
  }

  std::vector<Tensor> parts_of(const Tensor& vector) const {
    std::vector<Tensor> parts;
    parts.reserve(parameters_.size());
    int64_t start = 0;
    for (const Tensor& parameter : parameters_) {
      parts.push_back(vector.narrow(0, start, parameter.numel()).view(parameter.sizes()));
      start += parameter.numel();
    }
    return parts;
  }

  const std::vector<Tensor>& parameters_;
  const Optimizer::LossClosure& closure_;
  int64_t& total_calls_;
  int64_t calls_ = 0;
};

// Converts the state to `grad`'s dtype and device, since the parameters may have been converted since the last step.
void convert_to_suit(LBFGSParamState& state, const Tensor& grad) {
  if (state.n_iter() == 0) return;
  if (!state.d().is_same_size(grad)) {
    fail("LBFGS: the parameters have {} elements, but had {} at the last step. Clear state() to start afresh",
         grad.numel(), state.d().numel());
  }
  const auto convert = [&](Tensor& tensor) { tensor = tensor.to(grad.options()); };
  for (Tensor* tensor : {&state.d(), &state.prev_flat_grad(), &state.H_diag()}) convert(*tensor);
  for (auto* history : {&state.old_dirs(), &state.old_stps(), &state.ro()}) std::ranges::for_each(*history, convert);
}

// Adds the last iteration, which led to `grad`, to the history.
void remember(LBFGSParamState& state, const Tensor& grad, int64_t history_size) {
  const Tensor change = grad - state.prev_flat_grad(), move = state.d() * state.t(), curvature = change.dot(move);
  if (curvature.item<double>() > kLeastCurvature) {
    state.old_dirs().push_back(change);
    state.old_stps().push_back(move);
    state.ro().push_back(curvature.reciprocal());
    state.H_diag(curvature / change.dot(change));
  }
  for (auto* history : {&state.old_dirs(), &state.old_stps(), &state.ro()}) {
    while (std::ssize(*history) > history_size) history->pop_front();
  }
}

// The estimate of the inverse Hessian, times `-grad`, by the two-loop recursion.
Tensor descent_direction(LBFGSParamState& state, const Tensor& grad) {
  constexpr auto take_out = [](const Tensor& direction, const Tensor& change, const Tensor& move, const Tensor& ro) {
    Tensor weight = (move * direction).sum() * ro;
    direction.sub_(change * weight);
    return weight;
  };
  constexpr auto put_back = [](const Tensor& direction, const Tensor& change, const Tensor& move, const Tensor& ro,
                               const Tensor& weight) {
    direction.add_(move * (weight - (change * direction).sum() * ro));
  };
  const std::deque<Tensor>&changes = state.old_dirs(), &moves = state.old_stps(), &ro = state.ro();
  std::vector<Tensor>& weights = state.al().emplace(moves.size());
  Tensor direction = -grad;
  for (size_t i = moves.size(); i-- > 0;) weights[i] = fused(take_out, written(direction), changes[i], moves[i], ro[i]);
  direction.mul_(state.H_diag());
  for (size_t i = 0; i < moves.size(); ++i)
    fused(put_back, written(direction), changes[i], moves[i], ro[i], weights[i]);
  return direction;
}

// Chooses the next move, `t * d`, from a point with this loss and gradient.
void plan_move(LBFGSParamState& state, const LBFGSOptions& options, const Probe& here) {
  if (state.n_iter() == 0) {
    // Nothing is known of the curvature yet, so the first move is kept short.
    state.H_diag(here.grad.new_ones({})).t(std::min(1.0, 1 / here.grad.abs().sum().item<double>()) * options.lr());
  } else {
    remember(state, here.grad, options.history_size());
    state.t(options.lr());
  }
  state.d(descent_direction(state, here.grad)).prev_loss(here.loss).prev_flat_grad(here.grad);
  ++state.n_iter();
}

int64_t most_calls(const LBFGSOptions& options) {
  return options.max_eval().value_or(options.max_iter() +
                                     std::min(options.max_iter() / 4, INT64_MAX - options.max_iter()));
}

void iterate(Objective& objective, LBFGSParamState& state, const LBFGSOptions& options, Probe here) {
  const double tolerance = options.tolerance_change();
  for (int64_t left = options.max_iter(); left > 0; --left) {
    if (largest_magnitude(here.grad) <= options.tolerance_grad()) return;
    plan_move(state, options, here);
    const Probe start{0, here.loss, here.grad.dot(state.d()).item<double>(), here.grad};
    if (start.slope > -tolerance) return;

    if (options.line_search_fn()) {
      here = objective.search_along(state.d(), start, state.t());
      state.t(here.distance);
    } else {
      objective.move_along(state.d(), state.t());
      // The next step evaluates this point anyway, perhaps on other data.
      if (left == 1) return;
      here.loss = objective.loss().item<double>();
      here.grad = objective.grad();
    }
    if (objective.calls() >= most_calls(options) || std::abs(here.loss - start.loss) < tolerance ||
        largest_magnitude(state.d() * state.t()) <= tolerance) {
      return;
    }
  }
}

void check_options(const LBFGSOptions& options) {
  check_not_negative("LBFGS", "lr", options.lr());
  check_not_negative("LBFGS", "max_iter", static_cast<double>(options.max_iter()));
  check_not_negative("LBFGS", "history_size", static_cast<double>(options.history_size()));
  if (const auto& name = options.line_search_fn(); name && *name != "strong_wolfe") {
    fail(R"(LBFGS: line_search_fn must be "strong_wolfe" or none, but is "{}")", *name);
  }
}

LBFGSOptions& options_of_only_group(Optimizer& optimizer) {
  auto& groups = optimizer.param_groups();
  if (groups.size() != 1) fail("LBFGS: takes one group of parameters, but has {}", groups.size());
  check_same_kind(groups[0].options(), optimizer.defaults());
  return static_cast<LBFGSOptions&>(groups[0].options());
}

}  // namespace

void LBFGSOptions::check() const { check_options(*this); }

std::vector<Field> LBFGSOptions::fields() {
  return {ASTERN_OPTION_FIELD(lr),
          ASTERN_OPTION_FIELD(max_iter),
          ASTERN_OPTION_FIELD(max_eval),
          ASTERN_OPTION_FIELD(tolerance_grad),
          ASTERN_OPTION_FIELD(tolerance_change),
          ASTERN_OPTION_FIELD(history_size),
          ASTERN_OPTION_FIELD(line_search_fn)};
}

std::vector<Field> LBFGSParamState::fields() {
  return {{"func_evals", &func_evals_},
          {"n_iter", &n_iter_},
          {"t", &t_},
          {"d", &d_},
          {"prev_loss", &prev_loss_},
          {"prev_flat_grad", &prev_flat_grad_},
          {"H_diag", &H_diag_},
          {"old_dirs", &old_dirs_},
          {"old_stps", &old_stps_},
          {"ro", &ro_},
          {"al", &al_}};
}

LBFGS::LBFGS(const std::vector<OptimizerParamGroup>& param_groups, const LBFGSOptions& defaults)
    : Optimizer(param_groups, defaults.clone()) {
  for (auto* options : {&options_of_only_group(*this), static_cast<LBFGSOptions*>(defaults_.get())}) {
    options->max_eval(most_calls(*options));
  }
}

Tensor LBFGS::step(LossClosure closure) {
  if (!closure) fail("LBFGS: step needs a closure that computes the loss and its gradients");
  const LBFGSOptions options = options_of_only_group(*this);
  check_options(options);
  if (parameters().empty()) fail("LBFGS: there are no parameters");

  const NoGradGuard no_grad;
  auto& state = state_of<LBFGSParamState>(*this, parameters()[0]);
  Objective objective(parameters(), closure, state.func_evals());
  Tensor first_loss = objective.loss();
  const Tensor grad = objective.grad();
  convert_to_suit(state, grad);
  iterate(objective, state, options, {.loss = first_loss.item<double>(), .grad = grad});
  return first_loss;
}

}  // namespace astern::optim
