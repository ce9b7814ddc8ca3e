#include "tracing/compilation.h"

#include <unistd.h>

#include <typeinfo>

#include "cache/programs.h"
#include "core/background.h"
#include "core/check.h"
#include "core/loaded_library.h"
#include "core/scoped_value.h"
#include "kernels/policy.h"

namespace astern::tracing {

Compilation::Compilation(std::vector<compiler::Segment> segments)
    : graph_(std::make_shared<compiler::GraphImpl>(compiler::GraphImpl{std::move(segments)})) {}

bool Compilation::finish(const CompileOptions& options) const {
  const bool has_deadline = options.on_miss == OnMiss::kBackground;
  if (has_deadline && kernels::is_rehearsal()) {
    // It needs the eager ops' kernels too, so the miss still runs eagerly. That asks twice.
    finish_now(options);
    return ++num_asks_ > 2;
  }
  if (is_ready_) return true;
  if (has_deadline && !has_failed_ && leave_to_background(options)) return false;
  finish_now(options);
  return true;
}

bool Compilation::leave_to_background(const CompileOptions& options) const {
  if (queued_in_.exchange(getpid()) == getpid()) return true;
  // The job may outlast the guard, and the plug-in that the compiler is from must outlast the job.
  struct Held {
    std::shared_ptr<void> library;
    std::shared_ptr<Compiler> compiler;
  };
  const Compiler& object = *options.compiler;
  // A compilation that has been evicted meanwhile is not worth compiling.
  const auto job = [weak = weak_from_this(), held = Held{keep_loaded(&typeid(object)), options.compiler},
                    is_strict = options.strict] {
    const std::shared_ptr<const Compilation> self = weak.lock();
    try {
      if (self) self->compile_once(*held.compiler, is_strict);
    } catch (...) {
      self->has_failed_ = true;
    }
  };
  if (run_in_background(job)) return true;
  has_failed_ = true;
  return false;
}

void Compilation::compile_once(Compiler& compiler, bool is_strict) const {
  while (running_in_.exchange(getpid()) == getpid()) running_in_.wait(getpid());
  const auto let_others_in = [](std::atomic<pid_t>* running_in) {
    *running_in = 0;
    running_in->notify_all();
  };
  const std::unique_ptr<std::atomic<pid_t>, decltype(let_others_in)> running(&running_in_);
  if (is_ready_) return;

  const ScopedValue no_deadline(kernels::has_deadline, false), strictness(kernels::is_strict, is_strict);
  std::shared_ptr<const Program> program = compiler.compile(graph_);
  if (!program) fail("Compiler::compile returned no program");
  if (program->impl()->source != graph_.impl()) fail("Compiler::compile returned a program for another graph");
  // The program is copied, since a plug-in may have made the pointer, and may be closed before the pointer is
  // destroyed.
  program_ = std::make_shared<Program>(*program);
  is_ready_ = true;
}

bool finish_or_forget(const Compilation& compilation, const CompileOptions& options, uint64_t hash,
                      const std::shared_ptr<const void>& entry) {
  try {
    return compilation.finish(options);
  } catch (...) {
    cache::programs().erase(hash, entry);
    throw;
  }
}

}  // namespace astern::tracing
