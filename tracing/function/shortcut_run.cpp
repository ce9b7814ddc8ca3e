#include "tracing/function/shortcut_run.h"

#include <algorithm>
#include <ranges>

#include "cache/programs.h"
#include "core/words.h"
#include "kernels/fault.h"
#include "tracing/report.h"

namespace astern::tracing {
namespace {

using engine::array_of;
using Kind = Shortcut::Input::Kind;

constexpr dispatch::Cut kOtherThread{"another thread"};

}  // namespace

std::optional<cache::Change> check_settings(const Shortcut& shortcut) {
  for (const auto& [weak, value] : shortcut.settings_read) {
    const std::shared_ptr<engine::TrackedCell> cell = weak.lock();
    if (!cell) return cache::Change{"a module or an optimiser that it used is gone"};
    if (cell->value != value) return cache::Change{cell->describe_change(value, cell->value)};
  }
  return std::nullopt;
}

ShortcutRun::~ShortcutRun() {
  for (const std::function<void()>& undo : std::views::reverse(undo_)) undo();
}

bool ShortcutRun::check_premises() {
  if (shortcut_.compiled) {
    compiled_ = shortcut_.compiled->lock();
    if (!compiled_ || !cache::programs().touch(shortcut_.compiled_hash, compiled_)) return false;
  }
  if (std::ranges::any_of(shortcut_.pins, &Shortcut::Pin::is_stale)) return false;
  captured_.reserve(shortcut_.captured.size());
  for (const Shortcut::Captured& captured : shortcut_.captured) {
    const std::shared_ptr<Storage>& storage = captured_.emplace_back(captured.storage.lock());
    if (!storage || storage->restructurings() != captured.restructurings) return false;
  }
  std::vector<std::shared_ptr<engine::TensorImpl>> leaves;
  leaves.reserve(shortcut_.leaves.size());
  for (const std::weak_ptr<engine::TensorImpl>& leaf : shortcut_.leaves) {
    if (!leaves.emplace_back(leaf.lock())) return false;
  }
  std::vector<engine::TensorImpl*> addresses;
  owners_.reserve(shortcut_.grads.size());
  addresses.reserve(shortcut_.grads.size());
  for (const Shortcut::Grad& grad : shortcut_.grads) {
    if (addresses.emplace_back(owners_.emplace_back(grad.owner.lock()).get()) == nullptr) return false;
  }
  locks_.emplace(std::move(addresses));

  sources_.reserve(arguments_.size() + owners_.size());
  for (const Tensor& argument : arguments_) lift(sources_, argument, /*is_writable=*/true);
  for (size_t i = 0; i < owners_.size(); ++i) {
    if (shortcut_.grads[i].is_read) lift(sources_, owners_[i]->grad, /*is_writable=*/true);
  }
  return describe_state(sources_, arguments_.size(), leaves) == shortcut_.state && take_supplies();
}

bool ShortcutRun::take_supplies() {
  marked_.resize(shortcut_.num_marks);
  engine::Supply supply;
  for (const auto& [supplier, key, first_mark] : shortcut_.supplies) {
    supply.key.clear();
    supply.key.reserve(key.size());
    supply.numbers.clear();
    supply.numbers.reserve(marked_.size());
    supplier(supply);
    if (supply.undo) undo_.push_back(std::exchange(supply.undo, nullptr));
    if (supply.key != key) return false;
    std::ranges::transform(supply.numbers, marked_.begin() + first_mark, bits_of);
  }
  return true;
}

std::vector<Shortcut::Pin> ShortcutRun::held_pins() const {
  std::vector<Shortcut::Pin> held;
  std::ranges::copy_if(shortcut_.pins, std::back_inserter(held),
                       [&](const Shortcut::Pin& pin) { return pin.holds(sources_); });
  return held;
}

bool ShortcutRun::has_captured_source() const {
  return std::ranges::any_of(sources_, [&](const Lifted& source) {
    return source.tensor.defined() &&
           std::ranges::binary_search(shortcut_.captured, array_of(source.tensor).storage().get(), {},
                                      &Shortcut::Captured::address);
  });
}

const std::shared_ptr<Storage>& ShortcutRun::storage_of(const Shortcut::Input& input) const {
  if (input.kind == Kind::kSource) return array_of(sources_[input.index].tensor).storage();
  return (input.kind == Kind::kCaptured ? captured_ : shortcut_.constants)[input.index];
}

std::optional<variable_list> ShortcutRun::run(const CompileOptions& options) {
  if (compiled_ && !compiled_->compilation->finish(options)) return std::nullopt;
  for (const auto& [generator, count, first_mark] : shortcut_.draws) {
    const Generator::Position start = generator.reserve(count);
    marked_[first_mark] = static_cast<int64_t>(start.seed);
    marked_[first_mark + 1] = static_cast<int64_t>(start.offset);
    undo_.emplace_back([&generator = generator, start, end = start.offset + count] {
      if (generator.get_offset() == end) generator.set_offset(start.offset);
    });
  }
  Storages outputs;
  if (compiled_ && !run_program(outputs)) return std::nullopt;
  undo_.clear();
  variable_list results = commit(outputs);
  locks_.reset();
  if (compiled_) report_hit(options, *compiled_->compilation->program(), /*cause=*/nullptr);
  return results;
}

// Returns false, having changed nothing, if the inputs overlap, or an op faults. The function then throws at that op.
bool ShortcutRun::run_program(Storages& outputs) {
  std::vector<compiler::InputMemory> inputs;
  inputs.reserve(shortcut_.inputs.size() + shortcut_.numbers.size());
  bool may_overlap = has_captured_source();
  for (const Shortcut::Input& input : shortcut_.inputs) {
    Storage& storage = *storage_of(input);
    if (storage.is_fake()) return false;
    input.is_written ? before_writing(storage, kOtherThread) : before_reading(storage, kOtherThread);
    void* origin = input.kind == Kind::kSource ? array_of(sources_[input.index].tensor).data() : storage.data();
    inputs.push_back({static_cast<char*>(origin) + input.offset, nullptr});
    may_overlap |= storage.is_borrowed();
  }
  if (may_overlap) {
    std::vector<MemoryUse> uses;
    uses.reserve(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i)
      uses.push_back({{inputs[i].data, shortcut_.inputs[i].bytes}, shortcut_.inputs[i].is_written});
    if (writes_shared_memory(std::move(uses))) return false;
  }
  for (const auto& [bits, dtype, mark] : shortcut_.numbers) {
    inputs.push_back({mark >= 0 ? &marked_[mark] : const_cast<int64_t*>(&bits), nullptr});
  }
  report_program(compiled_->compilation->program());
  try {
    compiled_->executable().run(inputs, outputs);
  } catch (const kernels::BadOperand&) {
    return false;
  }
  return true;
}

variable_list ShortcutRun::commit(const Storages& outputs) {
  for (const Shortcut::Input& input : shortcut_.inputs) {
    if (input.is_written) storage_of(input)->count_write();
  }
  shortcut_.boundary.bump_versions(sources_);
  for (const auto& [weak, by] : shortcut_.bumps) {
    if (const std::shared_ptr<engine::Version> counter = weak.lock()) *counter += by;
  }
  for (const auto& [weak, value] : shortcut_.settings_written) {
    if (const std::shared_ptr<engine::TrackedCell> cell = weak.lock()) cell->value = value;
  }

  const variable_list made = shortcut_.boundary.gather(sources_, outputs);
  const auto at = [&](int32_t index) { return index >= 0 ? made[index] : Tensor(); };
  for (size_t i = 0; i < owners_.size(); ++i) {
    if (const std::optional<int32_t>& after = shortcut_.grads[i].after) owners_[i]->grad = at(*after);
  }
  variable_list results(shortcut_.results.size());
  std::ranges::transform(shortcut_.results, results.begin(), at);
  return results;
}

}  // namespace astern::tracing
