#include <algorithm>
#include <iostream>
#include <limits>

#include "astern/nn/files/archive.h"
#include "astern/nn/optim/schedulers.h"
#include "core/check.h"
#include "dispatch/recorder.h"

namespace astern::optim {

ReduceLROnPlateauScheduler::ReduceLROnPlateauScheduler(Optimizer& optimizer, SchedulerMode mode, float factor,
                                                       int patience, double threshold, ThresholdMode threshold_mode,
                                                       int cooldown, const std::vector<float>& min_lr, double eps,
                                                       bool verbose)
    : optimizer_(optimizer),
      mode_(mode),
      factor_(factor),
      patience_(patience),
      threshold_(threshold),
      threshold_mode_(threshold_mode),
      cooldown_(cooldown),
      floors_(min_lr),
      eps_(eps),
      verbose_(verbose),
      progress_{(mode == min ? 1 : -1) * std::numeric_limits<double>::infinity()} {
  if (!(factor < 1)) fail("ReduceLROnPlateauScheduler: factor must be below 1, but is {}", factor);
  check_floors();
}

void ReduceLROnPlateauScheduler::step(float metric) {
  dispatch::forbid_repeating("steps a scheduler");
  check_floors();
  auto& [best, steps, bad_steps, cooldown_left] = progress_;
  ++steps;
  const bool is_better = improves(metric), is_cooling = cooldown_left > 0;
  if (is_better) best = metric;
  if (is_cooling) --cooldown_left;
  bad_steps = is_better || is_cooling ? 0 : bad_steps + 1;
  if (bad_steps <= patience_) return;
  cut_rates();
  bad_steps = 0;
  cooldown_left = cooldown_;
}

bool ReduceLROnPlateauScheduler::improves(float metric) const {
  const double margin = mode_ == min ? -threshold_ : threshold_;
  const double bar = threshold_mode_ == rel ? progress_.best * (1 + margin) : progress_.best + margin;
  return mode_ == min ? metric < bar : metric > bar;
}

void ReduceLROnPlateauScheduler::check_floors() const {
  const size_t groups = optimizer_.param_groups().size();
  if (!floors_.empty() && floors_.size() != groups) {
    fail("ReduceLROnPlateauScheduler: the optimiser has {} groups, but min_lr has {} rates", groups, floors_.size());
  }
}

void ReduceLROnPlateauScheduler::cut_rates() {
  for (size_t group = 0; group < optimizer_.param_groups().size(); ++group) {
    OptimizerOptions& options = optimizer_.param_groups()[group].options();
    const double lr = std::max<double>(options.get_lr() * factor_, floors_.empty() ? 0 : floors_[group]);
    if (options.get_lr() - lr <= eps_) continue;
    options.set_lr(lr);
    if (verbose_) {
      std::cout << fmt::format("Epoch {}: reducing learning rate of group {} to {:.4g}\n", progress_.steps, group, lr);
    }
  }
}

serialize::OutputArchive& operator<<(serialize::OutputArchive& archive, const ReduceLROnPlateauScheduler& scheduler) {
  archive.write("best", IValue(scheduler.progress_.best));
  archive.write("last_epoch", IValue(scheduler.progress_.steps));
  archive.write("num_bad_epochs", IValue(scheduler.progress_.bad_steps));
  archive.write("cooldown_counter", IValue(scheduler.progress_.cooldown_left));
  return archive;
}

serialize::InputArchive& operator>>(serialize::InputArchive& archive, ReduceLROnPlateauScheduler& scheduler) {
  const auto read = [&](const std::string& key) {
    IValue value;
    archive.read(key, value);
    return value;
  };
  scheduler.progress_ = {read("best").toDouble(), read("last_epoch").toInt(), read("num_bad_epochs").toInt(),
                         read("cooldown_counter").toInt()};
  return archive;
}

}  // namespace astern::optim
