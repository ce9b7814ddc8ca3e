// Switches that change what ops record. Each guard restores the earlier setting when it is destroyed.
#pragma once

#pragma GCC visibility push(default)
namespace astern {

/// Whether this thread's ops record a backward graph.
struct GradMode {
  /// Each thread starts with it on. A setting lasts until the next; `AutoGradMode` undoes its own.
  static bool is_enabled();
  static void set_enabled(bool enabled);
};

/// Sets this thread's `GradMode` until it is destroyed, which must happen on the same thread.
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

/// Until it is destroyed, this thread's ops record no backward graph.
class NoGradGuard : public AutoGradMode {
 public:
  [[nodiscard]] NoGradGuard() : AutoGradMode(false) {}
};

/// As `NoGradGuard`, and the tensors that this thread makes meanwhile are inference tensors: afterwards they cannot be
/// changed in place or saved for backward. A clone of one is a normal tensor.
class InferenceMode {
 public:
  /// `false` leaves inference mode for the scope, and turns grad mode on.
  [[nodiscard]] explicit InferenceMode(bool enabled = true);
  InferenceMode(const InferenceMode&) = delete;
  InferenceMode& operator=(const InferenceMode&) = delete;
  ~InferenceMode();

  /// For this thread.
  static bool is_enabled();

 private:
  AutoGradMode grad_mode_;
  bool before_;
};

namespace autograd {

/// The same classes, which LibTorch has in both namespaces.
using astern::AutoGradMode;
using astern::GradMode;

/// Whether, in every thread, backward runs eagerly and names the node that fails or that gives NaN.
struct AnomalyMode {
  /// True if it has been set, or while a `DetectAnomalyGuard` exists.
  static bool is_enabled();
  /// Whether NaN in a gradient is then an error.
  static bool should_check_nan();
  /// Sets both. It cannot turn the mode off while a guard exists.
  static void set_enabled(bool enabled, bool check_nan = true);
};

/// Anomaly mode is on while any of these exists.
class DetectAnomalyGuard {
 public:
  /// `check_nan` holds, for every thread, until this is destroyed.
  [[nodiscard]] explicit DetectAnomalyGuard(bool check_nan = true);
  DetectAnomalyGuard(const DetectAnomalyGuard&) = delete;
  DetectAnomalyGuard& operator=(const DetectAnomalyGuard&) = delete;
  ~DetectAnomalyGuard();

 private:
  bool checked_nan_before_;
};

}  // namespace autograd
}  // namespace astern
#pragma GCC visibility pop
