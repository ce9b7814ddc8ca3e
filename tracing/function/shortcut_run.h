#pragma once

#include "tracing/function/shortcut.h"
#include "tracing/grad_locks.h"

namespace astern::tracing {

/// Why a frozen function's settings are not those of the shortcut, if they are not.
std::optional<cache::Change> check_settings(const Shortcut& shortcut);

/// One attempt to take a shortcut that has no obstacle. Unless `run` succeeds, nothing has changed once it is
/// destroyed.
class ShortcutRun {
 public:
  /// Both must outlive the run.
  ShortcutRun(const Shortcut& shortcut, const variable_list& arguments) : shortcut_(shortcut), arguments_(arguments) {}
  ShortcutRun(const ShortcutRun&) = delete;
  ShortcutRun& operator=(const ShortcutRun&) = delete;
  ~ShortcutRun();

  /// Whether all the premises hold, other than the settings and the pins. Call it first.
  bool check_premises();
  /// The pins that still hold.
  std::vector<Shortcut::Pin> held_pins() const;
  /// Whether a source lies in a captured storage.
  bool has_captured_source() const;

  /// Returns the result's tensors, or nothing if the function has to run after all.
  std::optional<variable_list> run(const CompileOptions& options);
  /// Counts a hit of its program, and returns whether that is the first.
  bool note_hit() const { return compiled_ && compiled_->compilation->note_hit(); }

 private:
  bool take_supplies();
  const std::shared_ptr<Storage>& storage_of(const Shortcut::Input& input) const;
  bool run_program(Storages& outputs);
  variable_list commit(const Storages& outputs);

  const Shortcut& shortcut_;
  const variable_list& arguments_;
  std::shared_ptr<const CompiledTape> compiled_;
  Storages captured_;
  std::vector<std::shared_ptr<engine::TensorImpl>> owners_;  // Of the shortcut's `grads`.
  std::optional<GradLocks> locks_;
  LiftedList sources_;
  std::vector<int64_t> marked_;  // The value of each marked number.
  std::vector<std::function<void()>> undo_;
};

}  // namespace astern::tracing
