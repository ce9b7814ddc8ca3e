// The path of a flushed tape: look up, compile on a miss, run.
#pragma once

#include <exception>
#include <memory>
#include <optional>

#include "cache/offsets.h"
#include "dispatch/tape.h"
#include "dispatch/tape_program.h"
#include "tracing/compilation.h"
#include "tracing/miss_policy.h"

namespace astern::tracing {

/// A tape's program as the cache holds it.
struct CompiledTape {
  /// The log must have taken the offsets that are inputs as numbers.
  CompiledTape(const dispatch::TapeLog& log, cache::Offsets assumed);

  /// Call this only after the compilation has finished.
  const compiler::Executable& executable() const { return *compilation->program()->impl()->executable(0); }

  cache::Offsets offsets;
  dispatch::TapeProgram program;
  std::shared_ptr<const Compilation> compilation;
};

/// While one exists, the ops of its thread are deferred.
///
/// A tape whose program fails runs op by op, so the caller's tensors still get their values. The error waits for
/// `finish`, since a flush may come in the middle of the library's own work, or on another thread.
class DeferredCall final : dispatch::TapeRunner {
 public:
  /// Sees each closed log before it runs. `compiled` is null if the log has no program.
  using Observer = std::function<void(const dispatch::TapeLog& log, const dispatch::Cut& cut,
                                      const std::shared_ptr<const CompiledTape>& compiled)>;

  /// This thread's, or null.
  static DeferredCall* active();
  /// False while this thread's ops are being deferred already, or traced, or run for a checkpoint.
  static bool can_begin();

  /// `options` must have been through `completed`. They and `policy` must outlive the call.
  DeferredCall(const CompileOptions& options, int64_t compiler_number, MissPolicy& policy, Observer observer = {});
  /// Runs what is left on the tape if the call has thrown.
  ~DeferredCall();

  /// Runs the tape, and throws the first error of its flushes.
  void finish();
  /// Tells the policy how the call has fared.
  void count() {
    if (has_run_) policy_.end_call(outcome_);
  }

  /// Gives the reason for the next miss, unless there is one already. It says more than a difference between tapes
  /// would.
  void explain_next_miss(cache::Change change);
  /// As the policy's. Once a backward pass has been declined, the rest of the call is not worth compiling either.
  bool is_worth_compiling(uint64_t hash);

 private:
  void run(dispatch::TapeLog& log, const dispatch::Cut& cut) override;
  void note_read(const dispatch::Cut& cut) override;
  std::shared_ptr<const CompiledTape> find_or_compile(dispatch::TapeLog& log, const dispatch::Cut& cut);
  std::shared_ptr<const CompiledTape> take_hit(dispatch::TapeLog& log, const dispatch::Cut& cut,
                                               std::shared_ptr<const CompiledTape> compiled);
  std::optional<cache::Change> take_explanation();

  const CompileOptions& options_;
  int64_t compiler_number_;
  MissPolicy& policy_;
  Observer observer_;

  Lock explanation_lock_;
  std::optional<cache::Change> explanation_;
  std::atomic<bool> has_declined_ = false, is_abandoned_ = false;
  // The tape's lock guards these three.
  bool has_run_ = false;
  Outcome outcome_;  // It counts work in uses of memory.
  std::exception_ptr error_;

  dispatch::Tape::Scope scope_{*this};
};

}  // namespace astern::tracing
