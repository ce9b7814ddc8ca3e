// Adding hooks to tensors and nodes, and taking them off. The public headers declare all of that but this.
#pragma once

#include "astern/hooks/hooks.h"
#include "engine/hook_table.h"

namespace astern::hooks {

/// Gives one of a bucket hook's leaves its entry.
HookHandle attach_to_bucket(const Tensor& leaf, std::shared_ptr<Hook> hook, std::string name,
                            engine::Membership membership);

}  // namespace astern::hooks
