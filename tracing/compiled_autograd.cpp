// The switch, and the path of one compiled pass: walk, look up, compile on a miss, execute.
#include "astern/tracing/compiled_autograd.h"

#include <utility>

#include "astern/engine/modes.h"
#include "cache/programs.h"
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
    auto program = std::static_pointer_cast<const BackwardProgram>(cache::programs().find(walk.key()));
    const bool is_miss = program == nullptr;
    if (is_miss) {
      program = compile(walk, pass.progress);
    } else {
      report_hit(options_, pass.plan, *program);
    }

    report_program(program->program);
    execute(*program, is_miss, pass, walk, options_);
    report_program(program->program);  // A hook may have run a pass of its own.
  }

 private:
  std::shared_ptr<const BackwardProgram> compile(Walk& walk, const engine::Progress& start) const {
    const CompileCost cost;
    const cache::Signature key = walk.key();
    const std::string reason = cache::programs().change_from_nearest(key).value_or("the cache is empty");
    std::shared_ptr<const BackwardProgram> program = compile_pass(walk, start, *options_.compiler);
    // One that ends in an exception serves this pass alone.
    if (!program->segments[0].planned->recording.failure) cache::programs().insert(key, program);
    report_miss(options_, reason.empty() ? "another thread was compiling the same graph" : reason, cost);
    return program;
  }

  CompileOptions options_;
  int64_t compiler_number_;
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
