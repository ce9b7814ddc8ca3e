#include "astern/engine/modes.h"

#include <atomic>
#include <utility>

#include "engine/thread_state.h"

namespace astern {

bool GradMode::is_enabled() { return engine::thread_state().grad_enabled; }
void GradMode::set_enabled(bool enabled) { engine::thread_state().grad_enabled = enabled; }

InferenceMode::InferenceMode(bool enabled)
    : grad_mode_(!enabled), before_(std::exchange(engine::thread_state().inference, enabled)) {}
InferenceMode::~InferenceMode() { engine::thread_state().inference = before_; }
bool InferenceMode::is_enabled() { return engine::thread_state().inference; }

namespace autograd {
namespace {

std::atomic<bool> anomaly_set = false;
std::atomic<int> anomaly_guards = 0;
std::atomic<bool> anomaly_checks_nan = true;

}  // namespace

bool AnomalyMode::is_enabled() { return anomaly_set || anomaly_guards > 0; }
bool AnomalyMode::should_check_nan() { return anomaly_checks_nan; }

void AnomalyMode::set_enabled(bool enabled, bool check_nan) {
  anomaly_set = enabled;
  anomaly_checks_nan = check_nan;
}

DetectAnomalyGuard::DetectAnomalyGuard(bool check_nan) : checked_nan_before_(anomaly_checks_nan.exchange(check_nan)) {
  ++anomaly_guards;
}

DetectAnomalyGuard::~DetectAnomalyGuard() {
  --anomaly_guards;
  anomaly_checks_nan = checked_nan_before_;
}

}  // namespace autograd
}  // namespace astern
