// The path of one call of a frozen function: take a shortcut whose premises hold, or else watch the call and make one.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tracing/function/shortcut_writer.h"

namespace astern::tracing {

/// The shortcuts of one function, and its promise. They refer to its tensors, modules and optimisers, so they stay
/// here, and only their programs are in the process's cache. Thread-safe.
class FrozenFunction {
 public:
  class Call;

  /// `options` and `policy` must outlive the function.
  FrozenFunction(std::string name, const CompileOptions& options, int64_t compiler_number, MissPolicy& policy)
      : name_(std::move(name)), options_(options), compiler_number_(compiler_number), policy_(policy) {}

  bool has_kept_its_promise() const { return !promise_.is_broken(); }

 private:
  using Shortcuts = std::vector<std::shared_ptr<const Shortcut>>;

  std::shared_ptr<const Shortcuts> shortcuts();
  /// Puts `added` first, and drops `replaced` and the shortcuts that no call can use again.
  void add(const std::shared_ptr<const Shortcut>& added, const Shortcut* replaced);
  /// `action` completes "the function ...".
  void break_promise(std::string_view action);

  std::string name_;
  const CompileOptions& options_;
  int64_t compiler_number_;
  MissPolicy& policy_;
  engine::Promise promise_;
  engine::Rounds rounds_;
  Lock lock_;
  std::shared_ptr<const Shortcuts> shortcuts_ = std::make_shared<Shortcuts>();  // The latest come first.
};

class FrozenFunction::Call {
 public:
  Call(FrozenFunction& function, detail::Flattened arguments);

  /// Returns nothing if the function has to run.
  std::optional<detail::CompiledResult> skip();

  // These are for a call that has not been skipped.

  /// Starts to watch the call, if that is of any use, and returns the writer that must see its flushes.
  ShortcutWriter* watch();
  /// Why no shortcut has served, if that can be said in a few words.
  const std::optional<cache::Change>& change() const { return change_; }
  /// Called after the last flush, if the call is watched. Returns whether it has given a shortcut that can be taken.
  bool finish(const detail::Returned& returned);

 private:
  bool is_due_for_check(const Shortcut& shortcut) const;
  bool try_shortcut(const std::shared_ptr<const Shortcut>& shortcut, std::optional<detail::CompiledResult>& result);
  std::optional<std::string> compare_with_earlier(Shortcut& fresh) const;
  void explain_new_key(const Shortcuts& shortcuts);

  FrozenFunction& function_;
  detail::Flattened arguments_;
  cache::Signature key_;
  int round_;
  bool wants_watch_ = true;
  std::optional<cache::Change> change_;

  std::shared_ptr<const Shortcut> earlier_;  // The shortcut that this call is to check, or to confirm.
  std::vector<Shortcut::Pin> held_pins_;     // Those of its pins that hold in this call.
  bool has_captured_source_ = false;
  std::optional<ShortcutWriter> writer_;
};

}  // namespace astern::tracing
