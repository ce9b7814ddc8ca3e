// The path of one call of a compiled function: find a trace whose premises hold, or make one, and perform its script.
#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "astern/tracing/compile.h"
#include "cache/signature.h"
#include "core/lock.h"

namespace astern::tracing {

/// The traces of one function. They refer to its tensors, modules and optimisers, so they stay here, and only their
/// programs are in the process's cache. Thread-safe.
class Callable {
 public:
  /// One that `is_transient` is made anew for each use, so a trace that finds its program in the cache counts as a hit.
  explicit Callable(CompileOptions options, bool is_transient = false);
  Callable(const Callable&) = delete;
  Callable& operator=(const Callable&) = delete;
  ~Callable();

  /// As `detail::call_compiled`.
  std::optional<detail::CompiledResult> call(const detail::Flattened& arguments, const detail::FlatFunction& function);

 private:
  struct Binding;
  class Call;
  using Bindings = std::vector<std::shared_ptr<const Binding>>;

  std::shared_ptr<const Bindings> bindings();
  bool has_dropped(const cache::Signature& key);
  /// Puts one first, and drops those that no call can use again.
  void promote(const std::shared_ptr<const Binding>& binding, bool prunes);

  std::shared_ptr<const CompileOptions> options_;
  int64_t compiler_number_;
  bool is_transient_;
  std::atomic<bool> is_warm_;
  Lock lock_;
  std::shared_ptr<const Bindings> bindings_ = std::make_shared<Bindings>();  // Most recently used first.
  std::deque<uint64_t> dropped_;  // The hashes of the latest keys to go for want of room.
};

}  // namespace astern::tracing
