// Lists of integers that decide shapes, and so have to be read.
#pragma once

#include <string_view>
#include <vector>

#include "astern/nn/packed_sequence.h"

namespace astern::nn {

/// The elements of a vector, as integers. Throws, naming `op` and the tensor's `role`, if it has another rank.
std::vector<int64_t> read_integers(std::string_view op, std::string_view role, const Tensor& vector);

/// Throws, naming `op`, unless they fit the data, are positive, and never grow.
std::vector<int64_t> read_batch_sizes(std::string_view op, const utils::rnn::PackedSequence& sequence);

}  // namespace astern::nn
