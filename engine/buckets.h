// Where in a backward pass the buckets of `register_bucket_hook` end.
#pragma once

#include <cstdint>
#include <map>
#include <utility>

#include "astern/core/array_ref.h"
#include "engine/hook_table.h"

namespace astern::engine {

struct Task;

/// Each of a bucket hook's leaves has an entry for it. Of those, a pass runs only the ones that end a bucket. This
/// gives the bucket, by the number of the task and the entry.
using BucketEnds = std::map<std::pair<uint32_t, HookTable::Entry>, GradBucket>;

/// hooks/ defines this.
BucketEnds find_bucket_ends(ArrayRef<Task> tasks);

}  // namespace astern::engine
