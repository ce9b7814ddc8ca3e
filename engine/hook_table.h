// What a backward pass needs to know of the hooks of one node or leaf. hooks/ keeps them, and decides their order.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "astern/engine/hook.h"
#include "core/lock.h"
#include "engine/user_type.h"

namespace astern::engine {

struct TensorImpl;

/// What a backward pass does at each node, in order.
enum class Phase : uint8_t {
  kCaptureEarly,  // `autograd::grad` takes a gradient here, before the hooks, if the node will run.
  kTensorHook,
  kRetainGrad,
  kCaptureLate,  // `autograd::grad` takes a gradient here, after the hooks, if the node will not run.
  kPreHook,
  kApply,
  kPostAccumulateHook,
  kPostHook,
  kPropagate,
};

/// A leaf's part in a bucket hook.
struct BucketMembership {
  int64_t hook;     // A number that no other bucket hook has had.
  size_t position;  // The leaf's position among the hook's leaves.
  int64_t bucket_bytes;
};

/// A hook, or a request to retain a gradient.
struct HookEntry {
  /// Whether it is known, without tracing it, that the hook must run on real tensors.
  bool is_opaque() const { return is_ordinary || (type != nullptr && type->promise.is_broken()); }

  Phase phase;
  uint32_t output = 0;  // For the two phases that concern one tensor: which of the node's gradients is its own.
  std::shared_ptr<Hook> hook = nullptr;
  bool is_ordinary = false;
  std::string name = {};
  std::weak_ptr<TensorImpl> retainer = {};
  std::optional<BucketMembership> membership = {};  // Such entries run after the others of their phase.

  // Set once the hook has done what a trace cannot repeat, so that it is not tried again.
  std::shared_ptr<std::atomic<bool>> has_failed_to_trace = std::make_shared<std::atomic<bool>>(false);

  // Set by the table.
  UserType* type = nullptr;  // The hook's class, unless the hook is ordinary.
  unsigned position = 0;     // How many entries were added before with this phase and output.
  uint64_t rank = 0;         // Orders the entries of a phase.
};

/// How far a pass has got through the entries of one phase.
struct HookCursor {
  uint64_t rank = 0;   // The rank of the last entry that ran; 0 before the first.
  uint32_t limit = 0;  // How many entries had ever been added to the table when the phase began.
};

/// Thread-safe. A pass asks for one entry at a time, so a hook that is removed meanwhile does not run, and one that is
/// added does, unless its phase has already begun.
class HookTable {
 public:
  using Entry = std::shared_ptr<const HookEntry>;

  virtual ~HookTable() = default;

  virtual Entry add(HookEntry entry) = 0;
  /// Removes the entry at `position`, or with no position all entries of this phase and output. Returns false if no
  /// such entry was ever added. Removing an entry twice is harmless.
  virtual bool remove(Phase phase, uint32_t output, std::optional<unsigned> position) = 0;

  /// Returns the entry of this phase that follows the cursor, and moves the cursor to it. Returns null if there is
  /// none.
  virtual Entry next(Phase phase, HookCursor& cursor) const = 0;

  /// All entries, in the order in which they run.
  virtual std::vector<Entry> entries() const = 0;

  bool may_have(Phase phase) const {
    return (phases_.load(std::memory_order_relaxed) >> static_cast<int>(phase) & 1) != 0;
  }
  bool may_have_buckets() const { return has_had_buckets_.load(std::memory_order_relaxed); }

 protected:
  static UserType& type_of(const Hook& hook);
  void note(const HookEntry& entry) {
    phases_ |= 1U << static_cast<int>(entry.phase);
    if (entry.membership) has_had_buckets_ = true;
  }

 private:
  std::atomic<unsigned> phases_ = 0;  // A bit for each phase that has ever had an entry.
  std::atomic<bool> has_had_buckets_ = false;
};

/// Makes an empty table. hooks/ defines this.
std::shared_ptr<HookTable> make_hook_table();

/// A table that is made on first use, since most nodes and tensors never have a hook.
class LazyHookTable {
 public:
  HookTable* peek() const { return table_.load(std::memory_order_acquire); }
  std::shared_ptr<HookTable> get();
  /// The table's entries; empty if there is no table.
  std::vector<HookTable::Entry> entries() const;
  /// Drops the table. No other thread may be using it.
  void reset();

 private:
  std::atomic<HookTable*> table_ = nullptr;
  std::shared_ptr<HookTable> owner_;
  Lock lock_;
};

}  // namespace astern::engine
