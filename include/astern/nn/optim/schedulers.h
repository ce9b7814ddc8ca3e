// Schedulers change an optimiser's learning rates. Each borrows its optimiser, which must outlive it.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "astern/nn/optim/optimizer.h"

#pragma GCC visibility push(default)
namespace astern::optim {

/// Sets the rates from the number of steps taken. Several may share an optimiser: all but `LambdaLR` start from the
/// rates that they find at each step, so their effects combine.
class LRScheduler {
 public:
  /// Takes the groups' present rates as the first ones.
  LRScheduler(Optimizer& optimizer);
  virtual ~LRScheduler() = default;

  /// Call it after the optimiser's step, usually once an epoch.
  void step();
  /// Each group's rate.
  std::vector<double> get_last_lr() const { return get_current_lrs(); }

  /// The step count, and the first and current rates. Load into a scheduler that was made with the same arguments.
  friend serialize::OutputArchive& operator<<(serialize::OutputArchive& archive, const LRScheduler& scheduler);
  friend serialize::InputArchive& operator>>(serialize::InputArchive& archive, LRScheduler& scheduler);

 protected:
  /// Each group's next rate. `step_count_` does not include this step yet.
  virtual std::vector<double> get_lrs() = 0;

  /// Each group's rate, as the optimiser has it now.
  std::vector<double> get_current_lrs() const;
  /// The rates when this was made. Throws if a group has been added since.
  const std::vector<double>& get_base_lrs() const;
  /// Throws unless there is one for each group.
  void set_optimizer_lrs(const std::vector<double>& lrs);

  unsigned step_count_ = 0;  ///< Finished calls of `step`.

 private:
  Optimizer& optimizer_;
  std::vector<double> base_lrs_;
};

/// What `save` and `load` call.
serialize::OutputArchive& operator<<(serialize::OutputArchive& archive, const LRScheduler& scheduler);
serialize::InputArchive& operator>>(serialize::InputArchive& archive, LRScheduler& scheduler);

/// Multiplies the rates by `gamma` every `step_size` steps. As in LibTorch, the first time is at step `step_size + 1`,
/// which is one later than in Python.
class StepLR : public LRScheduler {
 public:
  /// Throws if `step_size` is 0.
  StepLR(Optimizer& optimizer, unsigned step_size, double gamma = 0.1);

 private:
  std::vector<double> get_lrs() override;

  unsigned step_size_;
  double gamma_;
};

// LibTorch lacks the next five, so they follow Python: epoch 0 starts at construction, and epoch `n` at step `n`.

/// The first rates times a function of the epoch: one for all groups, or one each.
class LambdaLR : public LRScheduler {
 public:
  /// What the first rate is multiplied by in that epoch.
  using Factor = std::function<double(int64_t epoch)>;

  /// These set the rates of epoch 0 at once. They throw if a function is empty, or a list has not one for each group.
  LambdaLR(Optimizer& optimizer, const Factor& lr_lambda);
  LambdaLR(Optimizer& optimizer, std::vector<Factor> lr_lambdas);

 private:
  std::vector<double> get_lrs() override;
  std::vector<double> lrs_at(int64_t epoch) const;

  std::vector<Factor> factors_;
};

/// Scales the rates by a factor that moves evenly from `start_factor` to `end_factor`, and then stays there.
class LinearLR : public LRScheduler {
 public:
  /// Applies `start_factor` at once, and reaches `end_factor` after `total_iters` steps. Throws unless both are from 0
  /// to 1, the first above 0, and `total_iters` is not negative.
  explicit LinearLR(Optimizer& optimizer, double start_factor = 1.0 / 3, double end_factor = 1,
                    int64_t total_iters = 5);

 private:
  std::vector<double> get_lrs() override;

  double start_factor_;
  double end_factor_;
  int64_t total_iters_;
};

/// Multiplies the rates by `gamma` at every step.
class ExponentialLR : public LRScheduler {
 public:
  ExponentialLR(Optimizer& optimizer, double gamma);

 private:
  std::vector<double> get_lrs() override;

  double gamma_;
};

/// Multiplies the rates by `gamma` once for each time that the epoch is among `milestones`.
class MultiStepLR : public LRScheduler {
 public:
  /// The milestones may be in any order. One of 0 applies at once.
  MultiStepLR(Optimizer& optimizer, std::vector<int64_t> milestones, double gamma = 0.1);

 private:
  std::vector<double> get_lrs() override;
  std::vector<double> lrs_at(int64_t epoch) const;

  std::vector<int64_t> milestones_;
  double gamma_;
};

/// Follows a cosine down to `eta_min` at epoch `T_max`, and then up again.
class CosineAnnealingLR : public LRScheduler {
 public:
  /// Throws unless `T_max` is at least 1.
  CosineAnnealingLR(Optimizer& optimizer, int64_t T_max, double eta_min = 0);

 private:
  std::vector<double> get_lrs() override;

  int64_t half_period_;
  double eta_min_;
};

/// Multiplies the rates by `factor` when a metric has failed to improve for more than `patience` steps running.
class ReduceLROnPlateauScheduler {
 public:
  /// Which way is better.
  enum SchedulerMode { min, max };
  /// To count, an improvement must be more than `threshold` times the best so far, or more than `threshold`.
  enum ThresholdMode { rel, abs };

  /// After a cut, `cooldown` steps are not counted. `min_lr` is empty, or has a floor for each group. A cut of no more
  /// than `eps` is skipped. With `verbose`, each cut is announced on stdout.
  ReduceLROnPlateauScheduler(Optimizer& optimizer, SchedulerMode mode = min, float factor = 0.1F, int patience = 10,
                             double threshold = 1e-4, ThresholdMode threshold_mode = rel, int cooldown = 0,
                             const std::vector<float>& min_lr = {}, double eps = 1e-8, bool verbose = false);
  virtual ~ReduceLROnPlateauScheduler() = default;

  /// Call it with each new measurement, such as an epoch's validation loss. NaN counts as no improvement.
  void step(float metric);

  /// The best metric and the counts. The rates are saved with the optimiser.
  friend serialize::OutputArchive& operator<<(serialize::OutputArchive& archive,
                                              const ReduceLROnPlateauScheduler& scheduler);
  friend serialize::InputArchive& operator>>(serialize::InputArchive& archive, ReduceLROnPlateauScheduler& scheduler);

 private:
  bool improves(float metric) const;
  void check_floors() const;
  void cut_rates();

  Optimizer& optimizer_;
  SchedulerMode mode_;
  float factor_;
  int patience_;
  double threshold_;
  ThresholdMode threshold_mode_;
  int cooldown_;
  std::vector<float> floors_;
  double eps_;
  bool verbose_;

  struct Progress {
    double best;
    int64_t steps = 0;
    int64_t bad_steps = 0;
    int64_t cooldown_left = 0;
  } progress_;
};

/// What `save` and `load` call.
serialize::OutputArchive& operator<<(serialize::OutputArchive& archive, const ReduceLROnPlateauScheduler& scheduler);
serialize::InputArchive& operator>>(serialize::InputArchive& archive, ReduceLROnPlateauScheduler& scheduler);

}  // namespace astern::optim
#pragma GCC visibility pop
