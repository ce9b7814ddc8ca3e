// LibTorch keys an optimiser's saved state by the addresses that its parameters had, and lists those in each group.
#pragma once

#include "astern/nn/files/archive.h"
#include "astern/nn/optim/optimizer.h"
#include "core/function_ref.h"

namespace astern::optim {

bool has_libtorch_layout(const serialize::InputArchive& archive);

/// The same contents in astern's layout. LibTorch leaves out what is undefined, so each state starts from what
/// `write_blank_state` writes. It saves no shapes either, so the state's own are compared with the parameters'.
serialize::InputArchive from_libtorch_layout(const serialize::InputArchive& archive, const Optimizer& optimizer,
                                             FunctionRef<void(serialize::OutputArchive&)> write_blank_state);

}  // namespace astern::optim
