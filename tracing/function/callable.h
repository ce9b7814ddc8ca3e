// What the copies of one compiled function share, and the frame of one of its calls.
#pragma once

#include <memory>
#include <optional>

#include "astern/tracing/compile.h"
#include "tracing/compiled_runner.h"
#include "tracing/function/frozen.h"

namespace astern::tracing {

/// Thread-safe.
class Callable {
 public:
  /// `type` is the function's, and names it if the options do not.
  Callable(CompileOptions options, const std::type_info& type, MissPolicy::Owner owner);

 private:
  friend class detail::CompiledCall;

  CompileOptions options_;
  int64_t compiler_number_;
  MissPolicy policy_;
  std::shared_ptr<engine::PassRunner> runner_;
  std::optional<FrozenFunction> frozen_;
};

}  // namespace astern::tracing
