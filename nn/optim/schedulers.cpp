#include "astern/nn/optim/schedulers.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "astern/nn/files/archive.h"
#include "core/check.h"
#include "dispatch/recorder.h"

namespace astern::optim {
namespace {

std::vector<double> scaled(std::vector<double> lrs, double factor) {
  for (double& lr : lrs) lr *= factor;
  return lrs;
}

void check_one_for_each_group(const Optimizer& optimizer, size_t count, std::string_view what) {
  const size_t groups = optimizer.param_groups().size();
  if (count != groups) fail("LRScheduler: the optimiser has {} groups, but there are {} {}", groups, count, what);
}

}  // namespace

LRScheduler::LRScheduler(Optimizer& optimizer) : optimizer_(optimizer), base_lrs_(get_current_lrs()) {}

void LRScheduler::step() {
  dispatch::forbid_repeating("steps a scheduler");
  set_optimizer_lrs(get_lrs());
  ++step_count_;
}

std::vector<double> LRScheduler::get_current_lrs() const {
  std::vector<double> lrs;
  for (const OptimizerParamGroup& group : optimizer_.param_groups()) lrs.push_back(group.options().get_lr());
  return lrs;
}

const std::vector<double>& LRScheduler::get_base_lrs() const {
  check_one_for_each_group(optimizer_, base_lrs_.size(), "rates from when the scheduler was made");
  return base_lrs_;
}

void LRScheduler::set_optimizer_lrs(const std::vector<double>& lrs) {
  check_one_for_each_group(optimizer_, lrs.size(), "new rates");
  for (size_t i = 0; i < lrs.size(); ++i) optimizer_.param_groups()[i].options().set_lr(lrs[i]);
}

serialize::OutputArchive& operator<<(serialize::OutputArchive& archive, const LRScheduler& scheduler) {
  archive.write("last_epoch", IValue(int64_t{scheduler.step_count_}));
  archive.write("base_lrs", IValue(scheduler.base_lrs_));
  archive.write("last_lrs", IValue(scheduler.get_current_lrs()));
  return archive;
}

serialize::InputArchive& operator>>(serialize::InputArchive& archive, LRScheduler& scheduler) {
  IValue epoch, base, last;
  archive.read("last_epoch", epoch);
  archive.read("base_lrs", base);
  archive.read("last_lrs", last);
  const auto step_count = static_cast<unsigned>(epoch.toInt());
  std::vector<double> base_lrs = base.toDoubleVector();
  scheduler.set_optimizer_lrs(last.toDoubleVector());
  scheduler.step_count_ = step_count;
  scheduler.base_lrs_ = std::move(base_lrs);
  return archive;
}

StepLR::StepLR(Optimizer& optimizer, unsigned step_size, double gamma)
    : LRScheduler(optimizer), step_size_(step_size), gamma_(gamma) {
  if (step_size == 0) fail("StepLR: step_size must be 1 or more, but is 0");
}

std::vector<double> StepLR::get_lrs() {
  return scaled(get_current_lrs(), step_count_ > 0 && step_count_ % step_size_ == 0 ? gamma_ : 1);
}

LambdaLR::LambdaLR(Optimizer& optimizer, const Factor& lr_lambda)
    : LambdaLR(optimizer, std::vector(optimizer.param_groups().size(), lr_lambda)) {}

LambdaLR::LambdaLR(Optimizer& optimizer, std::vector<Factor> lr_lambdas)
    : LRScheduler(optimizer), factors_(std::move(lr_lambdas)) {
  check_one_for_each_group(optimizer, factors_.size(), "functions");
  if (std::ranges::any_of(factors_, std::logical_not())) fail("LambdaLR: a function is empty");
  set_optimizer_lrs(lrs_at(0));
}

std::vector<double> LambdaLR::get_lrs() { return lrs_at(step_count_ + 1); }

std::vector<double> LambdaLR::lrs_at(int64_t epoch) const {
  std::vector<double> lrs = get_base_lrs();
  if (lrs.size() != factors_.size()) fail("LambdaLR: there are {} functions for {} rates", factors_.size(), lrs.size());
  for (size_t i = 0; i < lrs.size(); ++i) lrs[i] *= factors_[i](epoch);
  return lrs;
}

LinearLR::LinearLR(Optimizer& optimizer, double start_factor, double end_factor, int64_t total_iters)
    : LRScheduler(optimizer), start_factor_(start_factor), end_factor_(end_factor), total_iters_(total_iters) {
  if (!(start_factor > 0 && start_factor <= 1)) {
    fail("LinearLR: start_factor must be above 0 and at most 1, but is {}", start_factor);
  }
  if (!(end_factor >= 0 && end_factor <= 1)) fail("LinearLR: end_factor must be from 0 to 1, but is {}", end_factor);
  if (total_iters < 0) fail("LinearLR: total_iters must be 0 or more, but is {}", total_iters);
  set_optimizer_lrs(scaled(get_current_lrs(), start_factor));
}

std::vector<double> LinearLR::get_lrs() {
  if (step_count_ >= total_iters_) return get_current_lrs();
  const auto factor_at = [&](double epoch) {
    return std::lerp(start_factor_, end_factor_, epoch / static_cast<double>(total_iters_));
  };
  return scaled(get_current_lrs(), factor_at(step_count_ + 1) / factor_at(step_count_));
}

ExponentialLR::ExponentialLR(Optimizer& optimizer, double gamma) : LRScheduler(optimizer), gamma_(gamma) {}

std::vector<double> ExponentialLR::get_lrs() { return scaled(get_current_lrs(), gamma_); }

MultiStepLR::MultiStepLR(Optimizer& optimizer, std::vector<int64_t> milestones, double gamma)
    : LRScheduler(optimizer), milestones_(std::move(milestones)), gamma_(gamma) {
  set_optimizer_lrs(lrs_at(0));
}

std::vector<double> MultiStepLR::get_lrs() { return lrs_at(step_count_ + 1); }

std::vector<double> MultiStepLR::lrs_at(int64_t epoch) const {
  return scaled(get_current_lrs(), std::pow(gamma_, std::ranges::count(milestones_, epoch)));
}

CosineAnnealingLR::CosineAnnealingLR(Optimizer& optimizer, int64_t T_max, double eta_min)
    : LRScheduler(optimizer), half_period_(T_max), eta_min_(eta_min) {
  if (T_max < 1) fail("CosineAnnealingLR: T_max must be 1 or more, but is {}", T_max);
}

std::vector<double> CosineAnnealingLR::get_lrs() {
  // How far a rate is from `eta_min`, as a share of how far it began.
  const auto height_at = [&](double epoch) {
    return (1 + std::cos(std::numbers::pi * epoch / static_cast<double>(half_period_))) / 2;
  };
  const double from = height_at(step_count_), to = height_at(step_count_ + 1);
  // At the bottom, the current rate no longer shows where it began.
  const bool is_at_bottom = step_count_ % half_period_ == 0 && step_count_ / half_period_ % 2 == 1;
  std::vector<double> lrs = get_current_lrs();
  for (size_t i = 0; i < lrs.size(); ++i) {
    lrs[i] = is_at_bottom ? lrs[i] + (get_base_lrs()[i] - eta_min_) * to : eta_min_ + (lrs[i] - eta_min_) * (to / from);
  }
  return lrs;
}

}  // namespace astern::optim
