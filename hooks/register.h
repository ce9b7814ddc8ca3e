// Adding hooks to tensors and nodes, and taking them off. The public headers declare all those functions but the one
// below.
#pragma once

#include "astern/hooks/hooks.h"
#include "engine/hook_table.h"

namespace astern::hooks {

/// Gives one of a bucket hook's leaves its entry.
HookHandle attach_to_bucket(const Tensor& leaf, std::shared_ptr<Hook> hook, std::string name,
                            engine::BucketMembership membership);

}  // namespace astern::hooks
