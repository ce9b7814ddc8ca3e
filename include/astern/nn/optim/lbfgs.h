#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "astern/nn/arg.h"
#include "astern/nn/optim/optimizer.h"

#pragma GCC visibility push(default)
namespace astern::optim {

/// How far `LBFGS` moves, and when one `step` stops iterating.
struct LBFGSOptions : OptimizerCloneableOptions<LBFGSOptions> {
  LBFGSOptions() = default;
  LBFGSOptions(double lr) : lr_is_set_(true), lr_(lr) {}

  double get_lr() const override { return lr(); }
  void set_lr(double lr) override { this->lr(lr); }

  /// The length of a step, or with a line search, the first that is tried.
  ASTERN_OPTIMIZER_ARG(double, lr) = 1;
  /// One `step` ends after this many iterations, or after the iteration that reaches `max_eval` calls of the closure.
  /// That is by default `max_iter * 5 / 4`.
  ASTERN_OPTIMIZER_ARG(int64_t, max_iter) = 20;
  ASTERN_OPTIMIZER_ARG(std::optional<int64_t>, max_eval);
  /// It also ends when no element of the gradient is larger than this.
  ASTERN_OPTIMIZER_ARG(double, tolerance_grad) = 1e-7;
  /// And when the loss, or every element of the parameters, changes by less than this.
  ASTERN_OPTIMIZER_ARG(double, tolerance_change) = 1e-9;
  /// How many past iterations shape the direction. Each takes twice the parameters' memory.
  ASTERN_OPTIMIZER_ARG(int64_t, history_size) = 100;
  /// `"strong_wolfe"`, or none.
  ASTERN_OPTIMIZER_ARG(std::optional<std::string>, line_search_fn);

 private:
  void check() const override;
  std::vector<Field> fields() override;
};

/// The state of the whole optimiser, kept under its first parameter. A vector holds all parameters, end to end.
struct LBFGSParamState : OptimizerCloneableParamState<LBFGSParamState> {
  /// Calls of the closure, and iterations, over all steps so far.
  ASTERN_ARG(int64_t, func_evals) = 0;
  ASTERN_ARG(int64_t, n_iter) = 0;
  /// The last iteration moved by `t * d`, from where the loss and its gradient were these.
  ASTERN_ARG(double, t) = 0;
  ASTERN_ARG(Tensor, d);
  ASTERN_ARG(double, prev_loss) = 0;
  ASTERN_ARG(Tensor, prev_flat_grad);
  /// The multiple of the identity from which the estimate of the inverse Hessian starts.
  ASTERN_ARG(Tensor, H_diag);
  /// For each remembered iteration, oldest first: the gradient's change, the move, the reciprocal of their dot product,
  /// and the weight that it had in the last direction.
  ASTERN_ARG(std::deque<Tensor>, old_dirs);
  ASTERN_ARG(std::deque<Tensor>, old_stps);
  ASTERN_ARG(std::deque<Tensor>, ro);
  ASTERN_ARG(std::optional<std::vector<Tensor>>, al);

 private:
  std::vector<Field> fields() override;
};

/// Limited-memory BFGS, for a smooth loss over the whole data set. It takes one group, and counts an undefined gradient
/// as zero.
class LBFGS : public Optimizer {
 public:
  explicit LBFGS(const std::vector<OptimizerParamGroup>& param_groups, const LBFGSOptions& defaults = {});
  explicit LBFGS(std::vector<Tensor> params, const LBFGSOptions& defaults = {})
      : LBFGS(std::vector{OptimizerParamGroup(std::move(params))}, defaults) {}

  /// Makes several iterations, and returns the first loss. `closure` zeroes the gradients, computes the loss and calls
  /// `backward`.
  Tensor step(LossClosure closure) override;

 private:
  std::unique_ptr<OptimizerParamState> make_param_state() const override { return LBFGSParamState().clone(); }
};

}  // namespace astern::optim
#pragma GCC visibility pop
