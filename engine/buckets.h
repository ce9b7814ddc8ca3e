// Where in a backward pass the buckets of `register_bucket_hook` end.
#pragma once

#include <cstdint>
#include <map>
#include <utility>

#include "astern/core/array_ref.h"
#include "engine/hook_table.h"

namespace astern::engine {

struct Task;

/// Each of a bucket hook's leaves has an entry for it. Of those, a pass runs only the ones that end a bucket.
class BucketEnds {
 public:
  BucketEnds() = default;
  explicit BucketEnds(ArrayRef<Task> tasks);

  /// The bucket that this entry of that task ends, or null.
  const GradBucket* find(uint32_t task, const HookTable::Entry& entry) const;

 private:
  std::map<std::pair<uint32_t, HookTable::Entry>, GradBucket> ends_;
};

}  // namespace astern::engine
