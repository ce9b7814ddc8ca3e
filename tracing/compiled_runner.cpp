#include "tracing/compiled_runner.h"

#include <optional>
#include <utility>

#include "astern/engine/modes.h"
#include "cache/key_lock.h"
#include "cache/programs.h"
#include "tracing/execution.h"
#include "tracing/report.h"
#include "tracing/segmentation.h"
#include "tracing/settings.h"

namespace astern::tracing {
namespace {

const char* why_not_compilable(const engine::Pass& pass) {
  if (pass.creates_graph) return "create_graph is on, and a program records no graph";
  if (autograd::AnomalyMode::is_enabled()) return "anomaly mode is on, and checks each node on its own";
  return nullptr;
}

std::shared_ptr<const BackwardProgram> find(const Walk& walk) {
  return std::static_pointer_cast<const BackwardProgram>(cache::programs().find(walk.key()));
}

}  // namespace

CompiledRunner::CompiledRunner(CompileOptions options, WarmUp warm_up)
    : options_(std::move(options)), compiler_number_(number_of(options_.compiler)), warm_up_(warm_up) {}

void CompiledRunner::run(engine::Pass& pass) {
  if (const char* reason = why_not_compilable(pass)) {
    report_fallback(options_, reason);
    return engine::eager_runner()->run(pass);
  }

  const cache::Signature modes = settings(compiler_number_);
  Walk walk(pass.plan, modes);
  walk.take(pass.progress, Walk::kToTheEnd);
  std::shared_ptr<const BackwardProgram> program = find(walk);
  const bool is_miss = program == nullptr && compile_unless_found(walk, pass.progress, program);
  if (!program->compilation->finish(options_)) {
    report_waiting(options_);
    walk.lifted().clear();
    return engine::eager_runner()->run(pass);
  }
  if (!is_miss) {
    has_hit_.store(true, std::memory_order_relaxed);
    report_hit(options_, pass.plan, *program);
  }

  report_program(program->compilation->program());
  execute(*program, is_miss, pass, walk, options_);
  report_program(program->compilation->program());  // A hook may have run a pass of its own.
}

// Returns false if another thread has traced the same pass meanwhile.
bool CompiledRunner::compile_unless_found(Walk& walk, const engine::Progress& start,
                                          std::shared_ptr<const BackwardProgram>& program) {
  std::optional<cache::KeyLock> key_lock(std::in_place, walk.key().hash());
  const CompileCost cost;
  walk.start_naming();
  walk.take(start, Walk::kToTheEnd);
  program = find(walk);
  if (program) return false;

  has_missed_ = true;
  const cache::Signature key = walk.key();
  const cache::Change change = cache::programs().explain_miss(key);
  if (warm_up_ == WarmUp::kOver || (warm_up_ == WarmUp::kUntilFirstHit && has_hit_)) check_may_miss(options_, change);
  program = trace_pass(walk, start);
  const bool serves_once = program->segments[0].planned->recording.failure || program->has_kept_fakes();
  if (!serves_once) cache::programs().insert(key, program);
  key_lock.reset();
  if (program->has_kept_fakes()) program->compilation->finish_now(options_);
  report_miss(options_, change, cost.text(finish_or_forget(*program->compilation, options_, key.hash(), program)));
  return true;
}

}  // namespace astern::tracing
