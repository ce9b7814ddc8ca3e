#include "nn/host_values.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "core/check.h"
#include "dispatch/prim.h"
#include "engine/access.h"

namespace astern::nn {

std::vector<int64_t> read_integers(std::string_view op, std::string_view role, const Tensor& vector) {
  if (engine::array_of(vector, op).dim() != 1) {
    fail("{}: the {} must be a vector, but have shape {}", op, role, vector.sizes());
  }
  const Tensor integers = vector.cpu().to(kInt64).contiguous();
  const auto* first = static_cast<const int64_t*>(prim::read_data(engine::array_of(integers), "a list of lengths"));
  return {first, first + integers.numel()};
}

std::vector<int64_t> read_batch_sizes(std::string_view op, const utils::rnn::PackedSequence& sequence) {
  std::vector<int64_t> counts = read_integers(op, "batch sizes", sequence.batch_sizes());
  const IntArrayRef sizes = engine::array_of(sequence.data(), op).sizes();
  const auto take_away = [](int64_t rows, int64_t count) { return rows < 0 ? rows : rows - count; };
  if (sizes.empty() || counts.empty() || counts.back() < 1 || counts.front() > sizes[0] ||
      !std::ranges::is_sorted(counts, std::greater()) ||
      std::accumulate(counts.begin(), counts.end(), sizes[0], take_away) != 0) {
    fail("{}: the batch sizes {} must be positive, never grow, and add up to the rows of the data, of shape {}", op,
         IntArrayRef(counts), sizes);
  }
  return counts;
}

}  // namespace astern::nn
