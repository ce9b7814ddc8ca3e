#pragma once

#include "astern/core/dtype.h"
#include "astern/engine/modes.h"
#include "astern/tracing/compiled_autograd.h"
#include "cache/signature.h"
#include "engine/thread_state.h"

namespace astern::tracing {

/// The modes that the user can switch, as they are when the object is made.
struct Modes {
  bool operator==(const Modes&) const = default;

  Dtype default_dtype = get_default_dtype();
  bool grad = GradMode::is_enabled();
  bool inference = InferenceMode::is_enabled();
  bool anomaly = autograd::AnomalyMode::is_enabled();
  detail::AutocastModes autocast = engine::thread_state().autocast;
};

/// Returns the options with the defaults and the environment's settings filled in.
CompileOptions completed(CompileOptions options);

/// A number that no other compiler has had, even one that had its address.
int64_t number_of(const std::shared_ptr<Compiler>& compiler);

/// Adds the compiler.
void add_compiler(cache::Signature& signature, int64_t compiler_number);

/// What a trace depends on besides the graph: the compiler, and this thread's modes.
cache::Signature settings(int64_t compiler_number);

}  // namespace astern::tracing
