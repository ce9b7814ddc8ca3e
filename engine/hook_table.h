// The hooks of one node or leaf, in the order in which they run.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "astern/engine/hook.h"
#include "core/lock.h"

namespace astern::engine {

struct TensorImpl;

/// What a backward pass does at each node, in order.
enum class Phase : uint8_t {
  kCaptureEarly,  // `autograd::grad` takes a gradient before the hooks if the node goes on to run,
  kTensorHook,
  kRetainGrad,
  kCaptureLate,  // and after them if it does not.
  kPreHook,
  kApply,
  kPostAccumulateHook,
  kPostHook,
  kPropagate,
};

/// A hook, or a request to retain a gradient.
struct HookEntry {
  Phase phase;
  uint32_t output = 0;  // For the two phases that concern one tensor: which of the node's gradients is its own.
  std::shared_ptr<Hook> hook = nullptr;
  std::string name = {};
  std::weak_ptr<TensorImpl> retainer = {};

  // Set by the table.
  unsigned position = 0;  // How many were added before with this phase and output.
  uint64_t rank = 0;      // Orders the entries of a phase. Never 0, and never reused.
};

/// Thread-safe. A pass steps through it by rank, so a hook that is added or removed meanwhile takes effect at once.
class HookTable {
 public:
  using Entry = std::shared_ptr<const HookEntry>;

  Entry add(HookEntry entry);
  /// Returns false if no such entry was ever added. Removing one twice is harmless.
  bool remove(Phase phase, uint32_t output, unsigned position);
  void remove_all(Phase phase, uint32_t output);

  /// The entry of this phase that follows `rank`, or null. Rank 0 asks for the first.
  Entry next(Phase phase, uint64_t rank);

  bool may_have(Phase phase) const {
    return (phases_.load(std::memory_order_relaxed) >> static_cast<int>(phase) & 1) != 0;
  }

 private:
  /// The hooks of one tensor run together, and tensors go in the order in which they got their first.
  struct Group {
    Phase phase;
    uint32_t output;
    unsigned added;
  };

  template <class Predicate>
  void remove_if(const Predicate& predicate);

  Lock lock_;
  std::vector<Entry> entries_;  // By phase, then rank.
  std::vector<Group> groups_;
  std::atomic<unsigned> phases_ = 0;  // Those that ever had an entry.
};

/// Most nodes and tensors never have a hook.
class LazyHookTable {
 public:
  HookTable* peek() const { return table_.load(std::memory_order_acquire); }
  std::shared_ptr<HookTable> get();

 private:
  std::atomic<HookTable*> table_ = nullptr;
  std::shared_ptr<HookTable> owner_;
  Lock lock_;
};

}  // namespace astern::engine
