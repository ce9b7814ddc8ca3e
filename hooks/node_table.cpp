// The hooks of one node or leaf, in LibTorch's order.
#include <utility>

#include "engine/hook_table.h"
#include "hooks/registry.h"

namespace astern {
namespace hooks {
namespace {

using engine::HookEntry;
using engine::Phase;

std::pair<Phase, uint64_t> order_of(const HookEntry& entry) { return {entry.phase, entry.rank}; }

// Within a phase, the hooks of one tensor run together, and tensors go in the order in which they got their first hook.
// Bucket hooks come last. So a rank has, from its top bit down: whether it is a bucket hook's, the tensor's place, and
// in the lower half how many entries the table had been given by then.
class NodeTable final : public engine::HookTable {
 public:
  Entry add(HookEntry entry) override {
    if (entry.hook && !entry.is_ordinary) entry.type = &type_of(*entry.hook);
    const std::lock_guard lock(lock_);
    auto group = find_group(entry.phase, entry.output);
    if (group == groups_.end()) group = groups_.insert(group, {entry.phase, entry.output, 0});
    entry.position = group->added++;
    entry.rank = static_cast<uint64_t>(group - groups_.begin()) << 32 | ++added_;
    if (entry.membership) entry.rank |= uint64_t{1} << 63;
    if (may_have(entry.phase)) crowded_phases_ |= 1U << static_cast<int>(entry.phase);
    note(entry);
    return registry_.add(std::move(entry));
  }

  bool remove(Phase phase, uint32_t output, std::optional<unsigned> position) override {
    registry_.remove_if([&](const HookEntry& entry) {
      return entry.phase == phase && entry.output == output && entry.position == position.value_or(entry.position);
    });
    const std::lock_guard lock(lock_);
    const auto group = find_group(phase, output);
    return group != groups_.end() && position.value_or(0) < group->added;
  }

  Entry next(Phase phase, engine::HookCursor& cursor) const override {
    if (cursor.rank == 0) cursor.limit = added_;
    if (cursor.rank != 0 && has_one_entry(phase)) return nullptr;
    Entry found = registry_.first_after({phase, cursor.rank}, [&](const HookEntry& entry) {
      return entry.phase != phase || static_cast<uint32_t>(entry.rank) <= cursor.limit;
    });
    if (!found || found->phase != phase) return nullptr;
    cursor.rank = found->rank;
    return found;
  }

  std::vector<Entry> entries() const override { return registry_.entries(); }

 private:
  // The hooks of one phase and one tensor.
  struct HookGroup {
    Phase phase;
    uint32_t output;
    unsigned added;
  };

  bool has_one_entry(Phase phase) const { return (crowded_phases_ >> static_cast<int>(phase) & 1) == 0; }

  std::vector<HookGroup>::iterator find_group(Phase phase, uint32_t output) {
    return std::ranges::find_if(groups_, [&](const HookGroup& g) { return g.phase == phase && g.output == output; });
  }

  Registry<HookEntry, order_of> registry_;
  Lock lock_;  // Guards `groups_`, and is held to raise `added_`.
  std::vector<HookGroup> groups_;
  std::atomic<uint32_t> added_ = 0;
  std::atomic<unsigned> crowded_phases_ = 0;  // A bit for each phase that has ever had a second entry.
};

}  // namespace
}  // namespace hooks

std::shared_ptr<engine::HookTable> engine::make_hook_table() { return std::make_shared<hooks::NodeTable>(); }

}  // namespace astern
