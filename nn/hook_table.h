#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "astern/nn/module_hooks.h"
#include "core/lock.h"

namespace astern::nn::detail {

/// The hooks of one module, in the order in which they run. Thread-safe, since backward passes read it.
class ModuleHookTable {
 public:
  using Ids = std::vector<uint64_t>;

  explicit ModuleHookTable(Module& owner) : owner_(owner) {}

  uint64_t add(ModuleHookKind kind, ModuleHook hook, bool prepend);
  void remove(uint64_t id);
  Ids list(ModuleHookKind kind) const;

  /// Runs those of `ids` that have not been removed, each on what the one before it returned. They may replace
  /// `subject`; `context` is the other list of a hook that takes two.
  void run(const Ids& ids, variable_list& subject, const variable_list& context = {}) const;

  Module& owner() const { return owner_; }

 private:
  struct Entry {
    uint64_t id;
    ModuleHookKind kind;
    ModuleHook hook;
  };

  std::shared_ptr<const Entry> find(uint64_t id) const;
  void note_change();

  Module& owner_;
  mutable Lock lock_;
  std::vector<std::shared_ptr<const Entry>> entries_;
  uint64_t last_id_ = 0;
  int64_t num_changes_ = 0;
};

}  // namespace astern::nn::detail
