// What compiled code tells its user: the counts of `cache::stats()`, the log, and `last_program()`.
#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "astern/tracing/compiled_autograd.h"
#include "tracing/backward_program.h"

namespace astern::tracing {

/// Measures what has been compiled since it was made.
class CompileCost {
 public:
  CompileCost();
  /// Such as "2 kernels compiled, 14.1 ms".
  std::string text() const;

 private:
  std::chrono::steady_clock::time_point start_;
  int64_t kernels_before_;
};

void report_hit(const CompileOptions& options, const engine::Plan& plan, const BackwardProgram& program);
void report_hit(const CompileOptions& options, const Program& function);
void report_miss(const CompileOptions& options, std::string_view reason, const CompileCost& cost);
void report_variant(const CompileOptions& options, size_t segment, std::string_view reason, const CompileCost& cost);
/// A compiled function's backward has been specialised.
void report_backward(const CompileOptions& options, std::string_view reason, const CompileCost& cost);

/// Throws instead if the options are strict. Each reason is a warning the first time.
void report_fallback(const CompileOptions& options, const std::string& reason,
                     std::string_view subject = "compiled backward");

void report_program(std::shared_ptr<const Program> program);

/// Warns of the code that was meant to be traced and could not be, and marks such hooks so that no later program
/// is planned with them inlined.
void report_refusals(const Walk& walk, ArrayRef<Refusal> refusals);
/// For the hooks among the walk's first steps.
void report_inlined(const Walk& walk, size_t num_steps);
void report_lifted(std::string_view call);

}  // namespace astern::tracing
