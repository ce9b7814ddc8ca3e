#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "astern/engine/tracked.h"
#include "astern/hooks/hooks.h"
#include "hooks/registry.h"

namespace astern::detail {

/// The hooks of one module, in the order in which they run. Thread-safe, since backward passes read it.
class ModuleHookTable {
 public:
  /// Takes the hook's one or two lists, and perhaps gives replacements.
  using Callback = std::function<std::optional<variable_list>(const variable_list& first, const variable_list& second)>;
  using Ids = std::vector<int64_t>;

  /// `state` is set to 0 whenever the table becomes empty, and to a new number after any other change. Like the table,
  /// `state` belongs to the module.
  ModuleHookTable(std::function<std::string()> module_name, engine::Tracked& state)
      : module_name_(std::move(module_name)), state_(state) {}

  /// Returns the hook's id.
  int64_t add(ModuleHookKind kind, Callback callback, bool prepend);
  void remove(int64_t id);
  Ids list(ModuleHookKind kind) const;

  /// Runs the hooks in `ids` that have not been removed, each on what the one before it returned. They may replace
  /// `subject`; `context` is the other list of a hook that takes two.
  void run(const Ids& ids, variable_list& subject, const variable_list& context = {}) const;

  std::string module_name() const { return module_name_(); }

 private:
  struct Entry {
    int64_t id;  // Also its place in the order, and so negative if it was prepended.
    ModuleHookKind kind;
    Callback callback;
  };
  static int64_t order_of(const Entry& entry) { return entry.id; }

  std::function<std::string()> module_name_;
  engine::Tracked& state_;
  hooks::Registry<Entry, order_of> registry_;
  std::atomic<int64_t> num_changes_ = 0;
};

}  // namespace astern::detail
