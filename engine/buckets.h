// Where in a backward pass the buckets of `register_bucket_hook` end.
#pragma once

#include <cstdint>
#include <map>
#include <utility>

#include "astern/core/array_ref.h"
#include "engine/hook_table.h"

namespace astern::engine {

struct Task;

/// Each leaf of a bucket hook has a hook entry for it, but a pass runs only the entries that end a bucket. This maps
/// the task's number and the entry to the bucket that ends there.
using BucketEnds = std::map<std::pair<uint32_t, HookTable::Entry>, GradBucket>;

/// hooks/ defines this.
BucketEnds find_bucket_ends(ArrayRef<Task> tasks);

}  // namespace astern::engine
