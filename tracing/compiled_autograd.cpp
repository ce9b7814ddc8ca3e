// The switch: which runner a thread's backward passes go to.
#include "astern/tracing/compiled_autograd.h"

#include <utility>

#include "core/environment.h"
#include "engine/thread_state.h"
#include "kernels/policy.h"
#include "tracing/compiled_runner.h"
#include "tracing/settings.h"

namespace astern {
namespace {

std::shared_ptr<engine::PassRunner> make_runner(CompileOptions options) {
  return std::make_shared<tracing::CompiledRunner>(tracing::completed(std::move(options)),
                                                   tracing::MissPolicy::Owner::kScope);
}

}  // namespace

const std::shared_ptr<engine::PassRunner>& engine::default_runner() {
  static const auto& runner = *new std::shared_ptr<PassRunner>(
      environment::flag("ASTERN_COMPILED_AUTOGRAD") ? make_runner({}) : eager_runner());
  return runner;
}

CompiledAutograd::CompiledAutograd(CompileOptions options) : had_deadline_(kernels::has_deadline) {
  const bool has_deadline = options.on_miss == OnMiss::kBackground;
  before_ = std::exchange(engine::thread_state().runner, make_runner(std::move(options)));
  kernels::has_deadline = has_deadline;
}

CompiledAutograd::~CompiledAutograd() {
  engine::thread_state().runner = std::move(before_);
  kernels::has_deadline = had_deadline_;
}

EagerAutograd::EagerAutograd() : before_(std::exchange(engine::thread_state().runner, engine::eager_runner())) {}

EagerAutograd::~EagerAutograd() { engine::thread_state().runner = std::move(before_); }

}  // namespace astern
