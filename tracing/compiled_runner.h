// The path of one compiled pass: walk, look up, compile on a miss, execute.
#pragma once

#include <atomic>
#include <memory>

#include "astern/tracing/compiled_autograd.h"
#include "engine/pass.h"
#include "tracing/backward_program.h"

namespace astern::tracing {

/// While warm-up lasts, `OnMiss::kThrow` lets a pass miss.
enum class WarmUp : uint8_t { kOver, kUntilFirstHit, kThroughout };

class CompiledRunner final : public engine::PassRunner {
 public:
  /// `options` must have been through `completed`.
  CompiledRunner(CompileOptions options, WarmUp warm_up);

  void run(engine::Pass& pass) override;

  /// Whether it has run a pass, and every pass has found its program.
  bool has_only_hit() const { return has_hit_ && !has_missed_; }

 private:
  bool compile_unless_found(Walk& walk, const engine::Progress& start, std::shared_ptr<const BackwardProgram>& program);

  CompileOptions options_;
  int64_t compiler_number_;
  WarmUp warm_up_;
  std::atomic<bool> has_hit_ = false, has_missed_ = false;
};

}  // namespace astern::tracing
