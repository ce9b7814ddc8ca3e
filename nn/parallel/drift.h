// Detecting that the ranks' weights have diverged, which averaging their gradients would never undo.
#pragma once

#include <string_view>

#include "core/function_ref.h"
#include "nn/parallel/replicated_tensors.h"

namespace astern::distributed {

/// A collective that compares the ranks' parameters by their hashes. If one differs, every rank throws an error that
/// names the parameter and ends with `advice_for(parameter)`. A difference that is only rounding, as when unlike
/// processors sum the norm of the gradients in different orders, is repaired instead: all ranks take the values of rank
/// 0.
void check_no_drift(Communicator& communicator, const ReplicatedTensors& parameters,
                    FunctionRef<std::string_view(const Tensor&)> advice_for);

}  // namespace astern::distributed
