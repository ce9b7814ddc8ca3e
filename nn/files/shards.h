#pragma once

#include <map>
#include <string>

#include "astern/engine/tensor.h"

namespace astern::files {

/// The tensors that an index such as model.safetensors.index.json lists, from the files beside it.
std::map<std::string, Tensor> read_shards(const std::string& index_path);

}  // namespace astern::files
