#include "astern/nn/data/datasets.h"

namespace astern::data::datasets {

TensorExample TensorDataset::get(size_t index) { return tensor[static_cast<int64_t>(index)]; }

std::optional<size_t> TensorDataset::size() const { return tensor.size(0); }

}  // namespace astern::data::datasets
