// Carries out a script: one warm call of a compiled function.
#pragma once

#include <memory>
#include <optional>

#include "astern/tracing/compiled_autograd.h"
#include "tracing/function/script.h"
#include "tracing/function/survey.h"

namespace astern::tracing {

/// The survey has met the premises under which the script was written. Returns the results; or nothing, having changed
/// nothing, if another thread has replaced a `.grad` since. A stage that throws has changed no tensor or optimiser.
std::optional<variable_list> perform(const Script& script, const Program& program, Survey& survey,
                                     const std::shared_ptr<const CompileOptions>& options);

}  // namespace astern::tracing
