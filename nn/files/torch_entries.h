#pragma once

#include "nn/files/entries.h"

namespace astern::files {

/// The entries of a zip archive from LibTorch's `torch::save`, or from Python's `torch.save` or `torch.jit.save`. It
/// takes the rest of the input.
Entries read_torch_entries(Input& input, Device device);

}  // namespace astern::files
