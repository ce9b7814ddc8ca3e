#pragma once

#include <map>
#include <string>

#include "astern/engine/tensor.h"
#include "astern/nn/ordered_dict.h"

#pragma GCC visibility push(default)
namespace astern {

/// Tensors by name, as an argument: pass a `std::map`, an `OrderedDict`, or pairs in braces.
struct NamedTensors : std::map<std::string, Tensor> {
  using map::map;
  NamedTensors(std::map<std::string, Tensor> tensors);
  NamedTensors(const OrderedDict<std::string, Tensor>& tensors);
};

}  // namespace astern
#pragma GCC visibility pop
