#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include "astern/engine/tracked.h"
#include "astern/nn/arg.h"
#include "astern/nn/hooked_call.h"
#include "astern/nn/module.h"

#pragma GCC visibility push(default)
namespace astern::nn::parallel {

/// How gradients and buffers are exchanged. Give every rank the same.
struct DistributedDataParallelOptions {
  /// Gradients are sent once this many bytes of them are ready. Smaller buckets start sooner, but each costs a round of
  /// messages, and a cut in a compiled graph.
  ASTERN_ARG(int64_t, bucket_bytes) = int64_t{4} << 20;
  /// Whether every rank gets the buffers of rank 0, such as running statistics, as the module is wrapped and at the end
  /// of each pass that averages. Otherwise each rank keeps its own.
  ASTERN_ARG(bool, broadcast_buffers) = true;
};

/// The part of `DistributedDataParallel` that does not depend on the module's type.
class Replica {
 public:
  Replica(Replica&&) noexcept;
  Replica& operator=(Replica&&) noexcept;

  /// While the result exists, backward adds to this rank's gradients alone. The next pass without it averages the sums.
  [[nodiscard]] engine::Tracked::Scope no_sync() const;

  /// Gives every rank the buffers of rank 0, whatever `broadcast_buffers` says. All must call it.
  void sync_buffers() const;

 protected:
  Replica(const Module* module, const DistributedDataParallelOptions& options);
  ~Replica();

 private:
  class Impl;

  Impl& impl() const;

  std::unique_ptr<Impl> impl_;
};

/// Keeps a module the same on every rank. While it exists, a backward pass that accumulates into any of the module's
/// parameters leaves in each `.grad` the mean of all ranks'. So every rank must run as many such passes, one at a time.
///
/// An undefined `.grad` counts as zeros, and stays undefined only if it is so on every rank. Parameters may be frozen,
/// thawed, or moved with `to`, but one that is registered later is not averaged, and training it throws.
///
/// Passes 1, 2, 4, 8 and every eighth after that also compare the ranks' parameters. If one has come to differ,
/// backward throws on every rank, and names it.
///
/// `Holder` is a module's holder, or a pointer to a module.
template <class Holder>
class DistributedDataParallel : public Replica {
 public:
  /// Every rank must call it, and gets the parameters of rank 0. If the ranks' modules or options differ,
  /// all throw an error that names the first difference, and nothing changes.
  explicit DistributedDataParallel(Holder module, const DistributedDataParallelOptions& options = {})
      : Replica(module ? &*module : nullptr, options), module_(std::move(module)) {}

  /// The module's `forward`, amid its hooks. Calling the module itself does just as well.
  template <class... Args>
  decltype(auto) forward(Args&&... args) {
    return detail::call_with_hooks(*module_, std::forward<Args>(args)...);
  }
  template <class... Args>
  decltype(auto) operator()(Args&&... args) {
    return forward(std::forward<Args>(args)...);
  }

  /// What it was made from.
  const Holder& module() const { return module_; }
  auto* operator->() { return &*module_; }

 private:
  Holder module_;
};

}  // namespace astern::nn::parallel
#pragma GCC visibility pop
