// The switch, and the path of one compiled pass: walk, look up, compile on a miss, execute.
#include "astern/tracing/compiled_autograd.h"

#include <atomic>
#include <optional>
#include <utility>

#include "astern/engine/modes.h"
#include "cache/programs.h"
#include "cache/turn.h"
#include "core/environment.h"
#include "engine/thread_state.h"
#include "tracing/execution.h"
#include "tracing/report.h"
#include "tracing/segmentation.h"
#include "tracing/settings.h"

namespace astern {
namespace tracing {
namespace {

const char* why_not_compilable(const engine::Pass& pass) {
  if (pass.creates_graph) return "create_graph is on, and a program records no graph";
  if (autograd::AnomalyMode::is_enabled()) return "anomaly mode is on, and checks each node on its own";
  return nullptr;
}

class CompiledRunner final : public engine::PassRunner {
 public:
  explicit CompiledRunner(CompileOptions options)
      : options_(completed(std::move(options))), compiler_number_(number_of(options_.compiler)) {}

  void run(engine::Pass& pass) override {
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
      is_warm_.store(true, std::memory_order_relaxed);
      report_hit(options_, pass.plan, *program);
    }

    report_program(program->compilation->program());
    execute(*program, is_miss, pass, walk, options_);
    report_program(program->compilation->program());  // A hook may have run a pass of its own.
  }

 private:
  static std::shared_ptr<const BackwardProgram> find(const Walk& walk) {
    return std::static_pointer_cast<const BackwardProgram>(cache::programs().find(walk.key()));
  }

  // Returns false if another thread has traced the same pass meanwhile.
  bool compile_unless_found(Walk& walk, const engine::Progress& start,
                            std::shared_ptr<const BackwardProgram>& program) const {
    std::optional<cache::Turn> turn(std::in_place, walk.key().hash());
    const CompileCost cost;
    walk.start_naming();
    walk.take(start, Walk::kToTheEnd);
    program = find(walk);
    if (program) return false;

    const cache::Signature key = walk.key();
    const cache::Change change = cache::programs().explain_miss(key);
    if (is_warm_) check_may_miss(options_, change);
    program = trace_pass(walk, start);
    // One that ends in an exception serves this pass alone.
    if (!program->segments[0].planned->recording.failure) cache::programs().insert(key, program);
    turn.reset();
    report_miss(options_, change, cost.text(finish_or_forget(*program->compilation, options_, key.hash(), program)));
    return true;
  }

  CompileOptions options_;
  int64_t compiler_number_;
  std::atomic<bool> is_warm_ = cache::programs().size() > 0;
};

}  // namespace
}  // namespace tracing

const std::shared_ptr<engine::PassRunner>& engine::default_runner() {
  static const auto& runner = *new std::shared_ptr<PassRunner>(
      environment::flag("ASTERN_COMPILED_AUTOGRAD") ? std::make_shared<tracing::CompiledRunner>(CompileOptions())
                                                    : eager_runner());
  return runner;
}

CompiledAutograd::CompiledAutograd(CompileOptions options)
    : before_(std::exchange(engine::thread_state().runner,
                            std::make_shared<tracing::CompiledRunner>(std::move(options)))) {}

CompiledAutograd::~CompiledAutograd() { engine::thread_state().runner = std::move(before_); }

EagerAutograd::EagerAutograd() : before_(std::exchange(engine::thread_state().runner, engine::eager_runner())) {}

EagerAutograd::~EagerAutograd() { engine::thread_state().runner = std::move(before_); }

}  // namespace astern
