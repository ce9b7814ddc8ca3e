// Bucket hooks: registering one, and finding where in a pass its buckets end.
#include "astern/hooks/buckets.h"

#include <atomic>
#include <ranges>
#include <set>
#include <unordered_map>

#include "core/check.h"
#include "engine/plan.h"
#include "hooks/register.h"

namespace astern {
namespace {

using namespace engine;

class BucketHook final : public detail::OrdinaryHook {
 public:
  explicit BucketHook(std::function<void(const GradBucket&)> fn) : fn_(std::move(fn)) {}
  void call(HookArgs& args) override { fn_(*args.bucket); }

 private:
  std::function<void(const GradBucket&)> fn_;
};

void check_distinct_leaves(std::string_view op, TensorList tensors) {
  std::unordered_map<const engine::TensorImpl*, size_t> positions;
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (!tensors[i].defined()) fail("{}: tensor {} is undefined", op, i);
    if (!tensors[i].is_leaf()) fail("{}: tensor {} is no leaf: it came from {}", op, i, tensors[i].grad_fn()->name());
    const auto [first, is_new] = positions.try_emplace(tensors[i].impl().get(), i);
    if (!is_new) fail("{}: tensors {} and {} are the same; list each once", op, first->second, i);
  }
}

struct Arrival {
  uint32_t task;
  HookTable::Entry entry;
};

// For each bucket hook, the tasks at which its leaves get their gradients, latest first. After `set_data` a leaf can
// have two accumulators, and is complete only after the second.
std::map<int64_t, std::vector<Arrival>> find_arrivals(ArrayRef<Task> tasks) {
  std::map<int64_t, std::vector<Arrival>> arrivals;
  std::set<const HookEntry*> seen;
  for (auto task = static_cast<uint32_t>(tasks.size()); task-- > 0;) {
    NodeImpl& node = *tasks[task].node;
    if (node.num_outputs() != 0 || !tasks[task].runs || node.leaf() == nullptr) continue;
    const HookTable* table = node.hooks().peek();
    if (table == nullptr || !table->may_have_buckets()) continue;
    for (HookTable::Entry& entry : table->entries()) {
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

HookHandle register_bucket_hook(TensorList leaves, int64_t bucket_bytes, std::function<void(const GradBucket&)> hook,
                                std::string name) {
  constexpr std::string_view op = "register_bucket_hook";
  if (!hook) fail("{}: the hook is empty", op);
  if (bucket_bytes <= 0) fail("{}: bucket_bytes must be positive, but is {}", op, bucket_bytes);
  check_distinct_leaves(op, leaves);

  static std::atomic<int64_t> count = 0;
  const int64_t number = ++count;
  const auto shared = std::make_shared<BucketHook>(std::move(hook));
  const std::string label = std::move(name);
  std::vector<HookHandle> parts;
  for (size_t i = 0; i < leaves.size(); ++i) {
    parts.push_back(hooks::attach_to_bucket(leaves[i], shared, label, {number, i, bucket_bytes}));
  }
  return HookHandle(std::move(parts));
}

BucketEnds engine::find_bucket_ends(ArrayRef<Task> tasks) {
  BucketEnds ends;
  for (const auto& [hook, arrivals] : find_arrivals(tasks)) {
    GradBucket bucket;
    int64_t bytes = 0;
    for (const Arrival& arrival : std::views::reverse(arrivals)) {
      const BucketMembership& membership = *arrival.entry->membership;
      bucket.leaves.push_back(membership.position);
      bucket.is_last = &arrival == &arrivals.front();
      bytes += bytes_of(tasks[arrival.task].node->specs()[0]);
      if (bytes < membership.bucket_bytes && !bucket.is_last) continue;
      ends.emplace(std::pair(arrival.task, arrival.entry), bucket);
      bucket = {.index = bucket.index + 1};
      bytes = 0;
    }
  }
  return ends;
}

}  // namespace astern
