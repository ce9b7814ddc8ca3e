#include "tracing/function/callable.h"

#include <algorithm>
#include <mutex>

#include "cache/key_lock.h"
#include "cache/programs.h"
#include "compiler/graph_fields.h"
#include "core/check.h"
#include "core/log.h"
#include "core/type_name.h"
#include "engine/pass.h"
#include "engine/thread_state.h"
#include "tracing/compiled_runner.h"
#include "tracing/function/comparison.h"
#include "tracing/function/performance.h"
#include "tracing/function/tracer.h"
#include "tracing/report.h"
#include "tracing/settings.h"
#include "tracing/tensor_fields.h"

namespace astern {
namespace tracing {
namespace {

constexpr int64_t kLeastRoom = 256;  // For bindings, several of which may share a program.
constexpr size_t kMostRemembered = 1024;
constexpr int kMostTraces = 4;  // In one call. Another thread, or a hook's key, may keep changing what a trace finds.

constexpr cache::Field kLengths{"lengths of the lists and optionals among the arguments"};
constexpr cache::Field kTensorArgument{"tensor argument", cache::describe_integer, cache::FieldRole::kHeading};
constexpr cache::Field kTensor{"it", describe_tensor};
constexpr cache::Field kNumberArgument{"number argument", cache::describe_integer, cache::FieldRole::kHeading};
constexpr cache::Field kNumber{"it", cache::describe_number, cache::FieldRole::kPlain, cache::kPassAsTensor};
constexpr cache::Field kModes{"the call", nullptr, cache::FieldRole::kHeading};
constexpr cache::Field kGradMode{"grad mode", cache::describe_on_or_off};
constexpr cache::Field kRecomputing{"recomputing for a checkpoint", cache::describe_on_or_off};

constexpr const char* kKeepsTensor = "keeps a tensor beyond its trace. Return that, or copy_ it into one that exists";

// Whether a function has been destroyed since one was last called for the first time.
std::atomic<bool> may_be_remade = false;

cache::Change evicted() { return {"its program has left the cache", cache::kRaiseCapacity}; }

cache::Signature key_of(const detail::Flattened& arguments, int64_t compiler_number) {
  cache::Signature key;
  key.add(kLengths, arguments.lengths);
  for (int64_t i = 0; i < std::ssize(arguments.tensors); ++i) {
    key.add(kTensorArgument, i);
    add_real_tensor(key, kTensor, arguments.tensors[i]);
  }
  for (int64_t i = 0; i < std::ssize(arguments.values); ++i) {
    key.add(kNumberArgument, i);
    add_number(key, kNumber, arguments.values[i]);
  }
  key.add(kModes);
  key.add(kGradMode, int64_t{GradMode::is_enabled()});
  key.add(kRecomputing, int64_t{engine::thread_state().is_recomputing});
  key.append(settings(compiler_number));
  return key;
}

}  // namespace

struct Callable::Binding {
  cache::Signature key;
  TracedFunction traced;  // Without its segments and inputs.
  uint64_t program_hash = 0;
  std::weak_ptr<const Compilation> program = {};
  mutable engine::Checks checks = {};
};

class Callable::Call {
 public:
  Call(Callable& callable, const detail::Flattened& arguments, const detail::FlatFunction& function)
      : callable_(callable),
        options_(options_for_call(callable)),
        arguments_(arguments),
        function_(function),
        key_(key_of(arguments, callable.compiler_number_)),
        round_(engine::thread_state().is_recomputing ? 0 : callable.record_.rounds.count_call()) {}

  std::optional<detail::CompiledResult> run() {
    for (int traces = 0;;) {
      std::optional<Survey> survey;
      const auto [binding, compilation] = find(survey);
      if (!binding) {
        if (++traces > kMostTraces) return fall_back("finds another state each time it is traced");
        if (!trace_unless_found()) return std::nullopt;
        continue;
      }
      if (binding->traced.refusal) return fall_back(*binding->traced.refusal);
      if (!compilation->finish(options_)) return report_waiting(options_), std::nullopt;
      const std::shared_ptr<const Program>& program = compilation->program();
      if (binding != fresh_.binding && !is_checked_ && (binding->checks.claim(round_) || options_.verify)) {
        survey.reset();
        if (!check_promise(*binding, *program)) return std::nullopt;
        continue;
      }
      if (!std::exchange(is_counted_, true)) {
        callable_.is_warm_.store(true, std::memory_order_relaxed);
        report_hit(options_, *program);
      }
      report_program(program);
      if (std::optional<variable_list> results =
              perform(binding->traced.script, *program, *survey, callable_.options_)) {
        report_program(program);  // A hook may have run one of its own.
        return detail::CompiledResult{std::move(*results), {binding, &binding->traced.shape}};
      }
    }
  }

 private:
  struct Found {
    std::shared_ptr<const Binding> binding;
    std::shared_ptr<const Compilation> compilation;  // Null if the function runs eagerly.
  };

  // A checkpoint's two runs must save the same, so the first cannot be eager just because the code is not ready.
  const CompileOptions& options_for_call(const Callable& callable) {
    if (callable.options_->on_miss != OnMiss::kBackground || engine::thread_state().packer == nullptr)
      return *callable.options_;
    blocking_.emplace(*callable.options_).on_miss = OnMiss::kBlock;
    return *blocking_;
  }

  std::nullopt_t fall_back(const std::string& action) const {
    report_fallback(options_, "the function " + action, "a compiled function");
    return std::nullopt;
  }

  // Traces the function again, and compares. Returns false if the caller must run the function plainly.
  bool check_promise(const Binding& binding, const Program& program) {
    TracedFunction again = trace_function(arguments_, function_);
    is_checked_ = true;
    if (again.kept != Kept::kNone) {
      if (options_.verify) fail("verify: the function {}", kKeepsTensor);
      std::optional<cache::Change> miss = cache::Change{"the function has begun to keep a tensor", ""};
      return adopt(std::move(again), miss);
    }
    // Another thread may have changed what the trace found, such as a `.grad`.
    if (Survey(arguments_.tensors).check(binding.traced.premises)) return true;
    const std::optional<std::string> change = find_change(binding.traced, program, again);
    if (change && options_.verify) fail("verify: the function {}", *change);
    if (change) callable_.break_promise(*change);
    return !change;
  }

  Found find(std::optional<Survey>& survey) {
    change_.reset();
    searched_ = callable_.bindings();
    size_t furthest = 0;
    for (const std::shared_ptr<const Binding>& binding : *searched_) {
      if (binding->key != key_) continue;
      std::optional<cache::Change> change = survey.emplace(arguments_.tensors).check(binding->traced.premises);
      std::shared_ptr<const Compilation> program = binding->program.lock();
      if (!change && !binding->traced.refusal && binding != fresh_.binding &&
          !(program && cache::programs().touch(binding->program_hash, program))) {
        change_ = evicted();
        furthest = SIZE_MAX;
        continue;
      }
      if (!change) {
        if (binding != searched_->front()) callable_.promote(binding, /*prunes=*/false);
        return {binding, std::move(program)};
      }
      if (change_ && survey->num_probes_taken() <= furthest) continue;
      change_ = std::move(change);
      furthest = survey->num_probes_taken();
    }
    survey.reset();
    return {};
  }

  cache::Change explain_miss() const {
    if (change_) return *change_;
    if (callable_.has_dropped(key_)) return evicted();
    if (searched_->empty()) return {"it is the function's first call", "Call compile() once, and keep what it returns"};
    const auto distance = [&](const auto& binding) { return key_.distance(binding->key); };
    return key_.change_from(std::ranges::min(*searched_, {}, distance)->key);
  }

  // Does nothing if another thread has traced the function meanwhile, and that may serve. Returns false if the
  // caller must run the function plainly.
  bool trace_unless_found() {
    std::optional<cache::KeyLock> key_lock(std::in_place, key_.hash() + reinterpret_cast<uintptr_t>(&callable_));
    if (std::optional<Survey> survey; callable_.bindings() != searched_ && find(survey).binding) return true;

    const CompileCost cost;
    std::optional<cache::Change> miss;
    if (!callable_.is_transient_) miss = checked(explain_miss());
    if (!adopt(trace_function(arguments_, function_), miss)) return false;
    key_lock.reset();
    if (!miss || !fresh_.compilation) return true;
    const bool is_ready =
        finish_or_forget(*fresh_.compilation, options_, fresh_.binding->program_hash, fresh_.compilation);
    is_counted_ = true;
    const bool is_due = !callable_.is_transient_ && searched_->empty() && !may_be_remade.exchange(false);
    report_miss(options_, *miss, cost.text(is_ready), is_due);
    return true;
  }

  // Makes a new trace the one that this call uses. Returns false if the caller must run the function plainly.
  bool adopt(TracedFunction traced, std::optional<cache::Change>& miss) {
    is_checked_ = true;
    if (traced.kept != Kept::kNone) callable_.break_promise(kKeepsTensor);
    if (traced.kept == Kept::kInPart) return false;
    if (traced.kept == Kept::kBeyondRepair) {
      fail(
          "compile: a frozen function assigns to a tensor that it also reads, and {}. So this call can be neither "
          "finished nor made again. Remove `frozen`",
          traced.refusal.value_or("that tensor's new values cannot be had from its trace"));
    }
    auto binding = std::make_shared<Binding>();
    binding->key = key_;
    binding->traced = std::move(traced);
    binding->checks.claim(round_);
    inputs_ = std::exchange(binding->traced.inputs, {});
    fresh_ = {binding, binding->traced.refusal ? nullptr : share_compilation(*binding, miss)};
    callable_.promote(binding, /*prunes=*/true);
    // What it has kept is as if it had run, so it must not run plainly while it waits for its code.
    if (binding->traced.kept != Kept::kNone) fresh_.compilation->finish_now(options_);
    return true;
  }

  cache::Change checked(cache::Change miss) const {
    if (callable_.is_warm_ && !engine::thread_state().is_recomputing) check_may_miss(options_, miss);
    return miss;
  }

  // A transient callable misses only if the cache does. Its key starts with what the user would know a miss by.
  std::shared_ptr<const Compilation> share_compilation(Binding& binding, std::optional<cache::Change>& miss) const {
    std::vector<compiler::Segment> segments = std::exchange(binding.traced.segments, {});
    cache::Signature key;
    if (callable_.is_transient_) {
      key.append(key_);
      key.append(binding.traced.premises.signature);
    }
    compiler::add_graph(key, segments);
    key.append(settings(callable_.compiler_number_));
    cache::Lru::Item item = cache::programs().find(key);
    if (!item) {
      if (!miss) miss = checked(cache::programs().explain_miss(key));
      item = cache::programs().insert(key, std::make_shared<Compilation>(std::move(segments)));
    }
    binding.program_hash = key.hash();
    binding.program = std::static_pointer_cast<const Compilation>(item);
    return binding.program.lock();
  }

  Callable& callable_;
  std::optional<CompileOptions> blocking_;
  const CompileOptions& options_;
  const detail::Flattened& arguments_;
  const detail::FlatFunction& function_;
  cache::Signature key_;
  int round_;                                 // 0 in a checkpoint's second run, which must do as its first did.
  std::shared_ptr<const Bindings> searched_;  // By the latest `find`,
  std::optional<cache::Change> change_;       // and why the nearest of them with this key did not serve.
  Found fresh_;                               // What this call has traced,
  variable_list inputs_;                      // and the tensors that it met.
  bool is_counted_ = false, is_checked_ = false;
};

Callable::Callable(CompileOptions options, const std::type_info& type, bool is_transient)
    : options_(std::make_shared<CompileOptions>(completed(std::move(options)))),
      compiler_number_(number_of(options_->compiler)),
      is_transient_(is_transient),
      own_record_{type_name(type)},
      record_(is_transient ? engine::user_type(type, /*load=*/0) : own_record_),
      is_warm_(is_transient && cache::programs().size() > 0) {}

Callable::~Callable() {
  if (!is_transient_) may_be_remade = true;
}

bool Callable::is_switched_off() const {
  // Inside another trace, it becomes part of that.
  if (dispatch::Recorder::active() != nullptr || engine::thread_state().runner == engine::eager_runner()) return true;
  // A checkpoint's two runs must save the same, and only the second may be in anomaly mode.
  if (autograd::AnomalyMode::is_enabled() && engine::thread_state().packer == nullptr) {
    report_fallback(*options_, "anomaly mode is on, and checks each node on its own", "a compiled function");
    return true;
  }
  return false;
}

std::optional<detail::CompiledResult> Callable::call(const detail::Flattened& arguments,
                                                     const detail::FlatFunction& function) {
  return is_switched_off() ? std::nullopt : Call(*this, arguments, function).run();
}

void Callable::break_promise(const std::string& action) {
  if (!record_.promise.mark_broken()) return;
  logging::warn(logging::Channel::kCache,
                fmt::format("the frozen function \"{}\" runs as ordinary code from now on, because it {}",
                            options_->name.empty() ? record_.name : options_->name, action));
}

std::shared_ptr<const Callable::Bindings> Callable::bindings() {
  const std::lock_guard lock(lock_);
  return bindings_;
}

bool Callable::has_dropped(const cache::Signature& key) {
  const std::lock_guard lock(lock_);
  return std::ranges::count(dropped_, key.hash()) != 0;
}

void Callable::promote(const std::shared_ptr<const Binding>& binding, bool prunes) {
  const int64_t room = std::max(kLeastRoom, cache::programs().capacity());
  auto list = std::make_shared<Bindings>(1, binding);
  std::shared_ptr<const Bindings> before;  // Outlives the lock, since a hook's destructor is the user's code.
  const std::lock_guard lock(lock_);
  for (const std::shared_ptr<const Binding>& old : *bindings_) {
    if (old == binding || (prunes && old->traced.premises.has_expired())) continue;
    if (std::ssize(*list) < room && !(prunes && !old->traced.refusal && old->program.expired())) {
      list->push_back(old);
      continue;
    }
    if (dropped_.size() == kMostRemembered) dropped_.pop_front();
    dropped_.push_back(old->key.hash());
  }
  before = std::exchange(bindings_, std::move(list));
}

}  // namespace tracing

class detail::PlainCall::Impl {
 public:
  Impl(CompileOptions options, std::atomic<bool>& is_warm)
      : is_warm_(is_warm),
        runner_(std::make_shared<tracing::CompiledRunner>(
            std::move(options), is_warm ? tracing::WarmUp::kOver : tracing::WarmUp::kThroughout)) {}
  ~Impl() {
    if (runner_->has_only_hit()) is_warm_.store(true, std::memory_order_relaxed);
  }

 private:
  std::atomic<bool>& is_warm_;
  std::shared_ptr<tracing::CompiledRunner> runner_;
  ScopedValue<std::shared_ptr<engine::PassRunner>> installed_{engine::thread_state().runner, runner_};
};

detail::PlainCall::PlainCall(tracing::Callable& callable) {
  if (callable.is_frozen() || callable.is_switched_off()) return;
  CompileOptions options = *callable.options_;
  options.strict = false;  // A function may do what a backward program cannot, such as a pass with `create_graph`.
  impl_ = std::make_unique<Impl>(std::move(options), callable.is_warm_);
}

detail::PlainCall::~PlainCall() = default;

std::shared_ptr<tracing::Callable> detail::make_callable(CompileOptions options, const std::type_info& type) {
  return std::make_shared<tracing::Callable>(std::move(options), type);
}

bool detail::is_frozen(const tracing::Callable& callable) { return callable.is_frozen(); }

std::optional<detail::CompiledResult> detail::call_frozen(tracing::Callable& callable, const Flattened& arguments,
                                                          const FlatFunction& function) {
  return callable.call(arguments, function);
}

}  // namespace astern
