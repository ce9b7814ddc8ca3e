// IDX, the format of MNIST: two zero bytes, a type code, the number of dimensions, each size as a big-endian 32-bit
// number, and then the elements in row-major order.
#pragma once

#include <string>

#include "astern/engine/tensor.h"

namespace astern::data {

/// Reads one or more items of uint8, each of shape `item_sizes`, from a plain or gzipped file. Throws, naming the path
/// and the cause, if the file holds anything else.
Tensor read_idx(const std::string& path, IntArrayRef item_sizes);

}  // namespace astern::data
