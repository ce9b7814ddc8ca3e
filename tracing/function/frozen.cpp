#include "tracing/function/frozen.h"

#include <algorithm>
#include <mutex>

#include "core/check.h"
#include "core/log.h"
#include "tracing/function/shortcut_run.h"
#include "tracing/report.h"
#include "tracing/tensor_fields.h"

namespace astern::tracing {
namespace {

constexpr size_t kMostShortcuts = 1024;

constexpr cache::Field kLengths{"lengths of the lists and optionals among the arguments"};
constexpr cache::Field kTensorArgument{"tensor argument", cache::describe_integer, cache::FieldRole::kHeading};
constexpr cache::Field kTensor{"it", describe_tensor};
constexpr cache::Field kNumberArgument{"number argument", cache::describe_integer, cache::FieldRole::kHeading};
constexpr cache::Field kNumber{"it", cache::describe_number, cache::FieldRole::kPlain, cache::kPassAsTensor};
constexpr cache::Field kModes{"the call", nullptr, cache::FieldRole::kHeading};
constexpr cache::Field kGradMode{"grad mode", cache::describe_on_or_off};

cache::Signature key_of(const detail::Flattened& arguments, int64_t compiler_number) {
  cache::Signature key;
  key.add(kLengths, arguments.lengths);
  for (int64_t i = 0; i < std::ssize(arguments.tensors); ++i) {
    key.add(kTensorArgument, i);
    add_tensor(key, kTensor, arguments.tensors[i], arguments.tensors[i].requires_grad() ? kRequiresGrad : 0);
  }
  for (int64_t i = 0; i < std::ssize(arguments.values); ++i) {
    key.add(kNumberArgument, i);
    add_number(key, kNumber, arguments.values[i]);
  }
  key.add(kModes);
  key.add(kGradMode, int64_t{GradMode::is_enabled()});
  key.append(settings(compiler_number));
  return key;
}

}  // namespace

std::shared_ptr<const FrozenFunction::Shortcuts> FrozenFunction::shortcuts() {
  const std::lock_guard lock(lock_);
  return shortcuts_;
}

void FrozenFunction::add(const std::shared_ptr<const Shortcut>& added, const Shortcut* replaced) {
  auto list = std::make_shared<Shortcuts>(1, added);
  std::shared_ptr<const Shortcuts> before;  // Outlives the lock, since freeing a constant may take others.
  const std::lock_guard lock(lock_);
  for (const std::shared_ptr<const Shortcut>& old : *shortcuts_) {
    if (old.get() != replaced && list->size() < kMostShortcuts && !old->has_expired()) list->push_back(old);
  }
  before = std::exchange(shortcuts_, std::move(list));
}

void FrozenFunction::break_promise(std::string_view action) {
  if (options_.verify) fail("verify: the function {}", action);
  if (!promise_.mark_broken()) return;
  logging::warn(
      logging::Channel::kCache,
      fmt::format("the frozen function \"{}\" runs as ordinary code from now on, because it {}", name_, action));
}

FrozenFunction::Call::Call(FrozenFunction& function, detail::Flattened arguments)
    : function_(function),
      arguments_(std::move(arguments)),
      key_(key_of(arguments_, function.compiler_number_)),
      round_(function.rounds_.count_call()) {}

bool FrozenFunction::Call::is_due_for_check(const Shortcut& shortcut) const {
  return shortcut.checks.claim(round_) || function_.options_.verify;
}

std::optional<detail::CompiledResult> FrozenFunction::Call::skip() {
  const std::shared_ptr<const Shortcuts> shortcuts = function_.shortcuts();
  std::shared_ptr<const Shortcut> blocked;
  std::optional<detail::CompiledResult> result;
  bool knows_key = false;
  for (const std::shared_ptr<const Shortcut>& shortcut : *shortcuts) {
    if (shortcut->key != key_) continue;
    knows_key = true;
    if (std::optional<cache::Change> change = check_settings(*shortcut)) {
      if (!change_) change_ = std::move(change);
    } else if (!shortcut->obstacle.empty()) {
      blocked = shortcut;
    } else if (try_shortcut(shortcut, result)) {
      change_.reset();
      return result;
    }
  }
  if (blocked) {
    wants_watch_ = is_due_for_check(*blocked);
    earlier_ = std::move(blocked);
    change_.reset();
  }
  if (!knows_key) explain_new_key(*shortcuts);
  return std::nullopt;
}

// Returns whether the shortcut's premises hold. There is a result only if it has been taken, too.
bool FrozenFunction::Call::try_shortcut(const std::shared_ptr<const Shortcut>& shortcut,
                                        std::optional<detail::CompiledResult>& result) {
  ShortcutRun run(*shortcut, arguments_.tensors);
  if (!run.check_premises()) return false;
  if (!shortcut->pins.empty()) held_pins_ = run.held_pins();
  const bool is_pinned_elsewhere = held_pins_.size() < shortcut->pins.size();
  if (is_pinned_elsewhere || is_due_for_check(*shortcut)) {
    has_captured_source_ = run.has_captured_source();
    earlier_ = shortcut;
    return true;
  }
  wants_watch_ = false;
  if (std::optional<variable_list> tensors = run.run(function_.options_)) {
    result = {std::move(*tensors), {shortcut, &shortcut->result_shape}};
    function_.policy_.end_call({.has_reused = run.note_hit(), .found = 1});
  }
  return true;
}

// Refusing here, rather than at the flush, means that the function has changed nothing.
void FrozenFunction::Call::explain_new_key(const Shortcuts& shortcuts) {
  if (shortcuts.empty()) return;
  const auto distance = [&](const auto& shortcut) { return key_.distance(shortcut->key); };
  change_ = key_.change_from(std::ranges::min(shortcuts, {}, distance)->key);
  if (function_.policy_.is_warm()) check_may_miss(function_.options_, *change_);
}

ShortcutWriter* FrozenFunction::Call::watch() { return wants_watch_ ? &writer_.emplace(arguments_) : nullptr; }

bool FrozenFunction::Call::finish(const detail::Returned& returned) {
  const std::shared_ptr<Shortcut> fresh = writer_.value().finish(returned);
  const engine::CallWatch::Pause no_watch;
  fresh->key = key_;
  fresh->widenings = cache::counters().widenings;
  const std::optional<std::string> breach = earlier_ ? compare_with_earlier(*fresh) : std::nullopt;
  // The same ops may have another program once an offset has become an input. The next call then decides.
  const bool is_in_doubt = breach && fresh->obstacle.empty() && earlier_->widenings != fresh->widenings;
  if (!is_in_doubt) fresh->checks.claim(round_);
  if (breach && !is_in_doubt) {
    function_.break_promise(*breach);
    return false;
  }
  const bool is_news = !earlier_ || earlier_->obstacle != fresh->obstacle;
  if (!fresh->obstacle.empty() && is_news) report_no_shortcut(function_.name_, fresh->obstacle);
  function_.add(fresh, earlier_.get());
  return fresh->obstacle.empty();
}

// Returns how the promise has been broken, if it has. If the calls are alike, only the pins that hold for both remain.
std::optional<std::string> FrozenFunction::Call::compare_with_earlier(Shortcut& fresh) const {
  // One call may keep a tensor, such as a table that it makes on first use.
  if (fresh.obstacle == kKeepsTensor && earlier_->obstacle == kKeepsTensor) return kKeepsTensor;
  if (!fresh.obstacle.empty() || !earlier_->obstacle.empty()) return std::nullopt;
  std::optional<std::string> change = find_change(*earlier_, fresh);
  if (!change) fresh.pins = held_pins_;
  // With a source that is captured too, the same ops may rightly have other inputs.
  if (has_captured_source_ && fresh.inputs != earlier_->inputs) return std::nullopt;
  // Another thread may have changed a `.grad` since the premises were checked.
  const bool has_same_premises = fresh.state == earlier_->state || fresh.grads.size() != earlier_->grads.size();
  return has_same_premises && held_pins_.size() == earlier_->pins.size() ? change : std::nullopt;
}

}  // namespace astern::tracing
