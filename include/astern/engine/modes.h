// Switches that change what ops record. Each guard restores the earlier setting when it is destroyed.
#pragma once

namespace astern {

/// Whether this thread's ops record a backward graph.
struct GradMode {
  static bool is_enabled();
  static void set_enabled(bool enabled);
};

class AutoGradMode {
 public:
  [[nodiscard]] explicit AutoGradMode(bool enabled) : before_(GradMode::is_enabled()) {
    GradMode::set_enabled(enabled);
  }
  AutoGradMode(const AutoGradMode&) = delete;
  AutoGradMode& operator=(const AutoGradMode&) = delete;
  ~AutoGradMode() { GradMode::set_enabled(before_); }

 private:
  bool before_;
};

class NoGradGuard : public AutoGradMode {
 public:
  [[nodiscard]] NoGradGuard() : AutoGradMode(false) {}
};

/// As `NoGradGuard`, and the tensors that this thread makes meanwhile are inference tensors: afterwards they cannot be
/// changed in place or saved for backward. A clone of one is a normal tensor.
class InferenceMode {
 public:
  [[nodiscard]] explicit InferenceMode(bool enabled = true);
  InferenceMode(const InferenceMode&) = delete;
  InferenceMode& operator=(const InferenceMode&) = delete;
  ~InferenceMode();

  static bool is_enabled();

 private:
  AutoGradMode grad_mode_;
  bool before_;
};

namespace autograd {

using astern::AutoGradMode;
using astern::GradMode;

/// Whether, in every thread, backward runs eagerly and names the node that fails or that gives NaN.
struct AnomalyMode {
  static bool is_enabled();
  static bool should_check_nan();
  static void set_enabled(bool enabled, bool check_nan = true);
};

/// Anomaly mode is on while any of these exists.
class DetectAnomalyGuard {
 public:
  [[nodiscard]] explicit DetectAnomalyGuard(bool check_nan = true);
  DetectAnomalyGuard(const DetectAnomalyGuard&) = delete;
  DetectAnomalyGuard& operator=(const DetectAnomalyGuard&) = delete;
  ~DetectAnomalyGuard();

 private:
  bool checked_nan_before_;
};

}  // namespace autograd
}  // namespace astern
