#include "engine/buckets.h"

#include <ranges>
#include <set>

#include "engine/plan.h"

namespace astern::engine {
namespace {

struct Arrival {
  uint32_t task;
  HookTable::Entry entry;
};

// By hook, and latest first. After `set_data` a leaf can have two accumulators, and is complete only after the second.
std::map<int64_t, std::vector<Arrival>> find_arrivals(ArrayRef<Task> tasks) {
  std::map<int64_t, std::vector<Arrival>> arrivals;
  std::set<const HookEntry*> seen;
  for (auto task = static_cast<uint32_t>(tasks.size()); task-- > 0;) {
    NodeImpl& node = *tasks[task].node;
    if (node.num_outputs() != 0 || !tasks[task].runs || node.leaf() == nullptr) continue;
    for (HookTable::Entry& entry : node.hooks().entries()) {
      if (!entry->membership || !seen.insert(entry.get()).second) continue;
      std::vector<Arrival>& of_hook = arrivals[entry->membership->hook];
      of_hook.push_back({task, std::move(entry)});
    }
  }
  return arrivals;
}

int64_t bytes_of(const GradSpec& spec) {
  auto bytes = static_cast<int64_t>(elementSize(spec.dtype));
  for (const int64_t size : spec.sizes) bytes *= size;
  return bytes;
}

}  // namespace

BucketEnds::BucketEnds(ArrayRef<Task> tasks) {
  for (const auto& [hook, arrivals] : find_arrivals(tasks)) {
    GradBucket bucket;
    int64_t bytes = 0;
    for (const Arrival& arrival : std::views::reverse(arrivals)) {
      const Membership& membership = *arrival.entry->membership;
      bucket.leaves.push_back(membership.position);
      bucket.is_last = &arrival == &arrivals.front();
      bytes += bytes_of(tasks[arrival.task].node->specs()[0]);
      if (bytes < membership.bucket_bytes && !bucket.is_last) continue;
      ends_.emplace(std::pair(arrival.task, arrival.entry), bucket);
      bucket = {.index = bucket.index + 1};
      bytes = 0;
    }
  }
}

const GradBucket* BucketEnds::find(uint32_t task, const HookTable::Entry& entry) const {
  const auto found = ends_.find({task, entry});
  return found != ends_.end() ? &found->second : nullptr;
}

}  // namespace astern::engine
