#pragma once

#include <sys/types.h>

#include <atomic>
#include <memory>
#include <vector>

#include "astern/tracing/compiled_autograd.h"
#include "compiler/graph.h"

namespace astern::tracing {

/// A graph on its way to a program. However many threads want the program, only one compiles it. Make a `Compilation`
/// with `make_shared`.
class Compilation : public std::enable_shared_from_this<Compilation> {
 public:
  explicit Compilation(std::vector<compiler::Segment> segments);

  /// Compiles the graph, or waits for the thread that does, and returns true; or throws what the compiler throws. With
  /// `OnMiss::kBackground` it leaves the work to another thread, and returns false until that is done. If the work has
  /// failed there, it is done again here, so that the caller gets the error.
  bool finish(const CompileOptions& options) const;

  /// As `finish`, but never in the background.
  void finish_now(const CompileOptions& options) const { compile_once(*options.compiler, options.strict); }

  /// Counts a hit, and returns whether it is the first.
  bool note_hit() const { return !has_been_hit_.load(std::memory_order_relaxed) && !has_been_hit_.exchange(true); }

  /// Call this only after `finish` has returned true.
  const std::shared_ptr<const Program>& program() const { return program_; }

 private:
  bool leave_to_background(const CompileOptions& options) const;
  void compile_once(Compiler& compiler, bool is_strict) const;

  Graph graph_;
  mutable std::shared_ptr<const Program> program_;  // Written once, before `is_ready_`.
  mutable std::atomic<bool> is_ready_ = false, has_failed_ = false, has_been_hit_ = false;
  mutable std::atomic<int64_t> num_asks_ = 0;  // Counted only in a rehearsal.
  // These hold a process id rather than a flag, since a forked child lacks the thread that was doing the work.
  mutable std::atomic<pid_t> queued_in_ = 0, running_in_ = 0;
};

/// Calls `finish` on a compilation that has just gone into the cache of programs as part of `entry`. If that throws,
/// the entry is removed from the cache.
bool finish_or_forget(const Compilation& compilation, const CompileOptions& options, uint64_t hash,
                      const std::shared_ptr<const void>& entry);

}  // namespace astern::tracing
