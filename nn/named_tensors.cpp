#include "astern/nn/named_tensors.h"

namespace astern {

NamedTensors::NamedTensors(std::map<std::string, Tensor> tensors) : map(std::move(tensors)) {}

NamedTensors::NamedTensors(const OrderedDict<std::string, Tensor>& tensors) {
  for (const auto& item : tensors) insert(item.pair());
}

}  // namespace astern
