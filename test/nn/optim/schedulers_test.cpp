#include "astern/nn/optim/schedulers.h"

#include <cmath>
#include <sstream>
#include <vector>

#include "astern/nn/files/serialize.h"
#include "astern/nn/optim/sgd.h"
#include "test/support/catch.h"

namespace astern::optim {
namespace {

using Plateau = ReduceLROnPlateauScheduler;
using Rates = std::vector<double>;

// The second group's rate is ten times the first's.
SGD make_optimizer(double lr) {
  SGD optimizer({ones({1})}, lr);
  optimizer.add_param_group({{ones({1})}, SGDOptions(10 * lr).clone()});
  return optimizer;
}

double rate_of(const Optimizer& optimizer, size_t group = 0) {
  return optimizer.param_groups()[group].options().get_lr();
}

void copy_through_file(const auto& from, auto& to) {
  std::stringstream file;
  save(from, file);
  load(to, file);
}

// The rates from construction on. A copy that is made through a file, at any step, must give the same next one.
template <class Scheduler>
void check_rates(const Rates& expected, const auto&... arguments) {
  SGD optimizer = make_optimizer(2);
  Scheduler scheduler(optimizer, arguments...);
  for (const double rate : expected) {
    CAPTURE(expected, rate, rate_of(optimizer));
    CHECK(std::abs(rate_of(optimizer) - rate) < 1e-11);
    SGD other = make_optimizer(5);
    Scheduler resumed(other, arguments...);
    copy_through_file(scheduler, resumed);
    scheduler.step();
    resumed.step();
    CHECK(resumed.get_last_lr() == Rates{rate_of(optimizer), rate_of(optimizer, 1)});
  }
}

TEST_CASE("StepLR gives LibTorch's rates, and the others Python's") {
  check_rates<StepLR>({2, 2, 2, 1, 1, 0.5, 0.5, 0.25}, 2, 0.5);
  check_rates<LambdaLR>({1, 2.0 / 3, 0.5, 0.4}, [](double epoch) { return 1 / (epoch + 2); });
  check_rates<LinearLR>({0.666666666667, 0.933333333333, 1.2, 1.46666666667, 1.73333333333, 2, 2, 2});
  check_rates<LinearLR>({2, 1.5, 1, 0.5, 0, 0}, 1, 0, 4);
  check_rates<ExponentialLR>({2, 1, 0.5, 0.25}, 0.5);
  check_rates<MultiStepLR>({1, 1, 0.25, 0.25, 0.25, 0.125, 0.125}, std::vector<int64_t>{5, 0, 2, 2}, 0.5);
  check_rates<CosineAnnealingLR>({2, 1.625, 0.875, 0.5, 0.875, 1.625, 2, 1.625, 0.875, 0.5, 0.875}, 3, 0.5);
}

TEST_CASE("Two schedulers on one optimiser combine, in every group") {
  SGD optimizer = make_optimizer(2);
  LinearLR warm_up(optimizer, 0.25, 1, 3);
  CosineAnnealingLR cosine(optimizer, 8);
  for (const double rate : {0.5, 0.961939766256, 1.28033008589, 1.38268343237, 1.0, 0.617316567635}) {
    CHECK(std::abs(rate_of(optimizer) - rate) < 1e-11);
    CHECK(std::abs(rate_of(optimizer, 1) / 10 - rate) < 1e-11);
    warm_up.step();
    cosine.step();
  }
}

TEST_CASE("A scheduler of one's own sees the steps so far, and must give a rate for each group") {
  struct Counting : LRScheduler {
    using LRScheduler::LRScheduler;
    Rates get_lrs() override { return {get_current_lrs()[0] + 1, static_cast<double>(step_count_)}; }
  };
  SGD optimizer = make_optimizer(2);
  Counting scheduler(optimizer);
  scheduler.step();
  scheduler.step();
  CHECK(scheduler.get_last_lr() == Rates{4, 1});
  optimizer.add_param_group({{ones({1})}});
  CHECK_ERROR(scheduler.step(), "the optimiser has 3 groups, but there are 2 new rates");
}

TEST_CASE("A plateau cuts the rate at the steps where Python's does, even if it is resumed at each") {
  const auto cuts = [](Plateau::SchedulerMode mode, Plateau::ThresholdMode threshold_mode, float sign) {
    SGD optimizer = make_optimizer(1);
    std::stringstream file;
    std::vector<int> steps;
    int step = 0;
    for (const float metric : {4.F, 3.8F, 3.65F, 3.F, 3.F, 4.2F, 4.35F, 5.F, 5.F, 5.F, 5.F, 5.F, 5.F, 5.F, 5.F, 5.F}) {
      Plateau scheduler(optimizer, mode, 0.5, 1, 0.1, threshold_mode, 1, {0.125, 4});
      if (++step > 1) load(scheduler, file);
      const double before = rate_of(optimizer);
      scheduler.step(sign * metric);
      if (rate_of(optimizer) != before) steps.push_back(step);
      save(scheduler, file);
    }
    CHECK(rate_of(optimizer) == 0.125);
    CHECK(rate_of(optimizer, 1) == 4);
    return steps;
  };
  CHECK(cuts(Plateau::min, Plateau::rel, 1) == std::vector{3, 6, 9});
  CHECK(cuts(Plateau::min, Plateau::abs, 1) == std::vector{6, 9, 12});
  CHECK(cuts(Plateau::max, Plateau::rel, 1) == std::vector{3, 6, 10});
  CHECK(cuts(Plateau::max, Plateau::abs, 1) == std::vector{3, 10, 13});
  CHECK(cuts(Plateau::max, Plateau::abs, -1) == std::vector{6, 9, 12});
}

TEST_CASE("Bad schedules are refused") {
  SGD optimizer = make_optimizer(2);
  CHECK_ERROR(StepLR(optimizer, 0), "step_size must be 1 or more");
  CHECK_ERROR(LambdaLR(optimizer, LambdaLR::Factor()), "a function is empty");
  CHECK_ERROR(LambdaLR(optimizer, std::vector<LambdaLR::Factor>(3)), "2 groups, but there are 3 functions");
  CHECK_ERROR(LinearLR(optimizer, 0), "start_factor must be above 0");
  CHECK_ERROR(CosineAnnealingLR(optimizer, 0), "T_max must be 1 or more");
  CHECK_ERROR(Plateau(optimizer, Plateau::min, 1), "factor must be below 1");
  CHECK_ERROR(Plateau(optimizer, Plateau::min, 0.5, 1, 0, Plateau::rel, 0, {0}), "2 groups, but min_lr has 1");
  CHECK(rate_of(optimizer) == 2);
}

}  // namespace
}  // namespace astern::optim
