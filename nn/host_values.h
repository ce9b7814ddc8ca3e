// Reading integer tensors on the host, for ops whose result shapes depend on their values.
#pragma once

#include <string_view>
#include <vector>

#include "astern/nn/packed_sequence.h"

namespace astern::nn {

/// The elements of a vector, as integers. Throws, naming `op` and the tensor's `role`, if it has another rank.
std::vector<int64_t> read_integers(std::string_view op, std::string_view role, const Tensor& vector);

/// The batch sizes of a packed sequence. Throws, naming `op`, unless they are positive, never increase, and add up to
/// the number of rows of the data.
std::vector<int64_t> read_batch_sizes(std::string_view op, const utils::rnn::PackedSequence& sequence);

}  // namespace astern::nn
