// What compiled code tells its user: the counts of `cache::stats()`, the log, and `last_program()`.
#pragma once

#include <string>
#include <string_view>

#include "astern/tracing/compiled_autograd.h"
#include "cache/programs.h"
#include "core/slow_work.h"
#include "core/stopwatch.h"
#include "tracing/backward_program.h"

namespace astern::tracing {

/// Measures what this thread has compiled since the object was made. It says so in the log if that takes long.
class CompileCost {
 public:
  explicit CompileCost(const CompileOptions& options);

  /// Such as "2 kernels compiled, 14.1 ms". If `is_ready` is false, the code is being generated in the background.
  std::string text(bool is_ready) const;

 private:
  Stopwatch watch_;
  cache::KernelCounts before_ = cache::kernels_of_this_thread();
  SlowWork notice_;
};

void report_hit(const CompileOptions& options, const engine::Plan& plan, const BackwardProgram& program);
/// `cause` is what has cut the function there. It is null at the end of a call.
void report_hit(const CompileOptions& options, const Program& function, const char* cause);
/// Such as ", cut by item". It is empty for a null `cause`.
std::string describe_cut(const char* cause);
/// Explains the miss with which an offset becomes an input.
cache::Change describe_move(std::string_view subject, int64_t was, int64_t now);
/// Reports a miss. A process that keeps missing also gets one warning. A miss with `is_due` set is expected, and does
/// not count towards that warning.
void report_miss(const CompileOptions& options, const cache::Change& change, std::string_view cost,
                 bool is_due = false);
/// Called for a miss after warm-up. If the options say `OnMiss::kThrow`, it reports the miss and throws.
void check_may_miss(const CompileOptions& options, const cache::Change& change);
void report_variant(const CompileOptions& options, size_t segment, std::string_view reason, std::string_view cost);
/// Says why a frozen function is not skipped. `action` completes "it ...".
void report_no_shortcut(std::string_view function, std::string_view action);
/// Reports a fall-back that `strict` allows, and that gives no warning.
void report_allowed_fallback(const CompileOptions& options, std::string_view what);
/// Reports the allowed fall-back in which the eager engine runs while the code is generated.
void report_waiting(const CompileOptions& options);

/// Reports a fall-back to the eager engine, or throws if the options are strict. Each reason gives a warning the first
/// time.
void report_fallback(const CompileOptions& options, const std::string& reason,
                     std::string_view subject = "compiled backward");
/// Reports the fall-back of a graph that is not worth compiling.
void report_declined(const CompileOptions& options);

void report_program(std::shared_ptr<const Program> program);

/// Warns of the code that was meant to be traced and could not be, and marks such hooks, and promises that are
/// broken, so that no later program is planned with them inlined.
void report_refusals(const Walk& walk, ArrayRef<Refusal> refusals);

}  // namespace astern::tracing
