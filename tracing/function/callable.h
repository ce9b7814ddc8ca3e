// The path of one call of a frozen function: find a trace whose premises hold, or make one, and perform its script.
#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "astern/tracing/compile.h"
#include "cache/signature.h"
#include "core/lock.h"
#include "engine/user_type.h"

namespace astern::tracing {

/// The traces of one function. They refer to its tensors, modules and optimisers, so they stay here, and only their
/// programs are in the process's cache. Thread-safe.
class Callable {
 public:
  /// `type` is the function's. One that `is_transient` is made anew for each use, so a trace that finds its program in
  /// the cache counts as a hit, and its promise and its count of calls are those of its type.
  Callable(CompileOptions options, const std::type_info& type, bool is_transient = false);
  Callable(const Callable&) = delete;
  Callable& operator=(const Callable&) = delete;
  ~Callable();

  /// As `detail::is_frozen` and `detail::call_frozen`.
  bool is_frozen() const { return options_->frozen && !record_.promise.is_broken(); }
  std::optional<detail::CompiledResult> call(const detail::Flattened& arguments, const detail::FlatFunction& function);

 private:
  friend class detail::PlainCall;

  struct Binding;
  class Call;
  using Bindings = std::vector<std::shared_ptr<const Binding>>;

  /// Whether the thread's modes leave this call to the caller. That may be a fall-back.
  bool is_switched_off() const;
  /// `action` completes "the function ...".
  void break_promise(const std::string& action);
  std::shared_ptr<const Bindings> bindings();
  bool has_dropped(const cache::Signature& key);
  /// Puts one first, and drops those that no call can use again.
  void promote(const std::shared_ptr<const Binding>& binding, bool prunes);

  std::shared_ptr<const CompileOptions> options_;
  int64_t compiler_number_;
  bool is_transient_;
  engine::UserType own_record_;
  engine::UserType& record_;  // That one, or the type's.
  std::atomic<bool> is_warm_;
  Lock lock_;
  std::shared_ptr<const Bindings> bindings_ = std::make_shared<Bindings>();  // Most recently used first.
  std::deque<uint64_t> dropped_;  // The hashes of the latest keys to go for want of room.
};

}  // namespace astern::tracing
