#include "tracing/function/callable.h"

#include "core/type_name.h"
#include "engine/thread_state.h"
#include "kernels/policy.h"
#include "tracing/report.h"

namespace astern {

tracing::Callable::Callable(CompileOptions options, const std::type_info& type, MissPolicy::Owner owner)
    : options_(completed(std::move(options))),
      compiler_number_(number_of(options_.compiler)),
      policy_(options_, owner),
      runner_(std::make_shared<CompiledRunner>(options_, MissPolicy::Owner::kFunction)) {
  if (options_.frozen)
    frozen_.emplace(options_.name.empty() ? type_name(type) : options_.name, options_, compiler_number_, policy_);
}

// The members end in the reverse order: the tape is flushed while the watch and the runner are still there.
struct detail::CompiledCall::Impl {
  tracing::Callable& callable;
  ScopedValue<bool> deadline{kernels::has_deadline, callable.options_.on_miss == OnMiss::kBackground};
  std::optional<tracing::FrozenFunction::Call> frozen = {};
  tracing::ShortcutWriter* writer = nullptr;
  std::optional<ScopedValue<std::shared_ptr<engine::PassRunner>>> runner = {};
  std::optional<tracing::DeferredCall> deferred = {};
};

// Inside another compiled function, the call becomes part of that one.
detail::CompiledCall::CompiledCall(tracing::Callable& callable) {
  if (!tracing::DeferredCall::can_begin() || engine::thread_state().runner == engine::eager_runner()) return;
  if (autograd::AnomalyMode::is_enabled()) {
    tracing::report_fallback(callable.options_, "anomaly mode is on, and checks each node on its own",
                             "a compiled function");
    return;
  }
  if (callable.policy_.should_skip()) {
    tracing::report_declined(callable.options_);
    return;
  }
  impl_.reset(new Impl{callable});
}

detail::CompiledCall::~CompiledCall() = default;

bool detail::CompiledCall::is_frozen() const {
  return impl_ && impl_->callable.frozen_ && impl_->callable.frozen_->has_kept_its_promise() &&
         engine::thread_state().packer == nullptr;
}

std::optional<detail::CompiledResult> detail::CompiledCall::skip(Flattened arguments) {
  if (std::ranges::any_of(arguments.tensors, &Tensor::is_complex)) return std::nullopt;
  return impl_->frozen.emplace(impl_->callable.frozen_.value(), std::move(arguments)).skip();
}

bool detail::CompiledCall::begin() {
  if (!impl_) return false;
  auto& [callable, deadline, frozen, writer, runner, deferred] = *impl_;
  tracing::DeferredCall::Observer observer;
  if (frozen) writer = frozen->watch();
  if (writer != nullptr) {
    observer = std::bind_front(&tracing::ShortcutWriter::observe, writer);
    autocast::clear_cache();  // The shortcut must hold each conversion, and keep none.
  }
  runner.emplace(engine::thread_state().runner, callable.runner_);
  deferred.emplace(callable.options_, callable.compiler_number_, callable.policy_, std::move(observer));
  if (frozen && frozen->change()) deferred->explain_next_miss(*frozen->change());
  return writer != nullptr;
}

void detail::CompiledCall::finish(const Returned& returned) {
  if (!impl_) return;
  tracing::DeferredCall& deferred = impl_->deferred.value();
  if (impl_->writer != nullptr) autocast::clear_cache();
  deferred.finish();
  const dispatch::Tape::Pause no_tape;
  // A watched call is cut in fewer places. So if later calls go unwatched, this one cannot end their warm-up.
  if (impl_->writer == nullptr || impl_->frozen.value().finish(returned)) deferred.count();
}

std::shared_ptr<tracing::Callable> detail::make_callable(CompileOptions options, const std::type_info& type) {
  return std::make_shared<tracing::Callable>(std::move(options), type, tracing::MissPolicy::Owner::kFunction);
}

}  // namespace astern
