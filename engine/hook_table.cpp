#include "engine/hook_table.h"

#include <algorithm>
#include <iterator>
#include <mutex>
#include <utility>

namespace astern::engine {
namespace {

std::pair<Phase, uint64_t> place_of(const HookTable::Entry& entry) { return {entry->phase, entry->rank}; }

}  // namespace

HookTable::Entry HookTable::add(HookEntry entry) {
  if (const Hook* hook = entry.hook.get(); hook && !entry.is_ordinary)
    entry.type = &user_type(typeid(*hook), hook->load_);
  const std::lock_guard lock(lock_);
  auto group = find_group(entry.phase, entry.output);
  if (group == groups_.end()) group = groups_.insert(group, {entry.phase, entry.output, 0});
  entry.position = group->added++;
  entry.rank = static_cast<uint64_t>(group - groups_.begin()) << 32 | ++added_;
  if (entry.membership) entry.rank |= uint64_t{1} << 63;
  phases_ |= 1U << static_cast<int>(entry.phase);

  const Entry added = std::make_shared<const HookEntry>(std::move(entry));
  return *entries_.insert(std::ranges::upper_bound(entries_, place_of(added), {}, place_of), added);
}

bool HookTable::remove(Phase phase, uint32_t output, std::optional<unsigned> position) {
  std::vector<Entry> removed;  // Destroyed after the lock is released, since a hook's destructor is the user's code.
  const std::lock_guard lock(lock_);
  const auto matches = [&](const Entry& entry) {
    return entry->phase == phase && entry->output == output && entry->position == position.value_or(entry->position);
  };
  std::ranges::copy_if(entries_, std::back_inserter(removed), matches);
  std::erase_if(entries_, matches);
  const auto group = find_group(phase, output);
  return group != groups_.end() && position.value_or(0) < group->added;
}

HookTable::Entry HookTable::next(Phase phase, Bookmark& bookmark) {
  const std::lock_guard lock(lock_);
  if (bookmark.rank == 0) bookmark.limit = added_;
  auto at = std::ranges::upper_bound(entries_, std::pair(phase, bookmark.rank), {}, place_of);
  for (; at != entries_.end() && (*at)->phase == phase; ++at) {
    if (static_cast<uint32_t>((*at)->rank) > bookmark.limit) continue;
    bookmark.rank = (*at)->rank;
    return *at;
  }
  return nullptr;
}

std::vector<HookTable::Entry> HookTable::entries() {
  const std::lock_guard lock(lock_);
  return entries_;
}

std::vector<HookTable::Group>::iterator HookTable::find_group(Phase phase, uint32_t output) {
  return std::ranges::find_if(groups_, [&](const Group& g) { return g.phase == phase && g.output == output; });
}

std::shared_ptr<HookTable> LazyHookTable::get() {
  const std::lock_guard lock(lock_);
  if (!owner_) {
    owner_ = std::make_shared<HookTable>();
    table_.store(owner_.get(), std::memory_order_release);
  }
  return owner_;
}

std::vector<HookTable::Entry> LazyHookTable::entries() const {
  HookTable* table = peek();
  return table != nullptr ? table->entries() : std::vector<HookTable::Entry>();
}

void LazyHookTable::reset() {
  table_ = nullptr;
  owner_.reset();
}

}  // namespace astern::engine
