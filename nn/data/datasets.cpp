#include "astern/nn/data/datasets.h"

#include "core/check.h"

namespace astern::data::datasets {

TensorExample TensorDataset::get(size_t index) {
  // As an int64, a huge index would count from the end.
  if (index > size_t{INT64_MAX}) fail("TensorDataset: index {} is out of range for shape {}", index, tensor.sizes());
  return tensor[static_cast<int64_t>(index)];
}

std::optional<size_t> TensorDataset::size() const { return tensor.size(0); }

}  // namespace astern::data::datasets
