#include "astern/nn/packed_sequence.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

#include "core/checked.h"
#include "engine/access.h"
#include "nn/host_values.h"

namespace astern::nn::utils::rnn {
namespace {

// Converts batch sizes to lengths, or the reverse: element `i` is the number of `counts` that exceed `i`. `counts` must
// never increase.
std::vector<int64_t> conjugate(std::string_view op, const std::vector<int64_t>& counts) {
  std::vector<int64_t> others = host_list<int64_t>(op, counts[0]);
  auto exceeding = std::ssize(counts);
  for (int64_t i = 0; i < counts[0]; ++i) {
    while (counts[exceeding - 1] <= i) --exceeding;
    others[i] = exceeding;
  }
  return others;
}

// For each packed row, its place in a padded batch whose first two dimensions are flattened.
Tensor padded_places(std::string_view op, const std::vector<int64_t>& batch_sizes, const std::vector<int64_t>& order,
                     int64_t step_stride, int64_t sample_stride) {
  size_t rows = 0;
  for (const int64_t count : batch_sizes) rows += count;
  std::vector<int64_t> places = host_list<int64_t>(op, rows);
  auto next = places.begin();
  for (int64_t step = 0; step < std::ssize(batch_sizes); ++step) {
    for (int64_t i = 0; i < batch_sizes[step]; ++i) *next++ = step * step_stride + order[i] * sample_stride;
  }
  return tensor(places);
}

std::vector<int64_t> identity(std::string_view op, size_t count) {
  std::vector<int64_t> order = host_list<int64_t>(op, count);
  std::iota(order.begin(), order.end(), int64_t{0});
  return order;
}

}  // namespace

PackedSequence::PackedSequence(Tensor data, Tensor batch_sizes, Tensor sorted_indices, Tensor unsorted_indices)
    : data_(std::move(data)),
      batch_sizes_(std::move(batch_sizes)),
      sorted_indices_(std::move(sorted_indices)),
      unsorted_indices_(unsorted_indices.defined() ? std::move(unsorted_indices)
                                                   : invert_permutation(sorted_indices_)) {}

PackedSequence PackedSequence::to(TensorOptions options) const {
  const Tensor data = data_.to(options);
  const auto beside_data = [&](const Tensor& indices) {
    return indices.defined() ? indices.to(data.device()) : indices;
  };
  return PackedSequence(data, batch_sizes_, beside_data(sorted_indices_), beside_data(unsorted_indices_));
}

Tensor invert_permutation(const Tensor& permutation) {
  if (!permutation.defined()) return {};
  return zeros_like(permutation).scatter_(0, permutation, arange(permutation.numel(), permutation.options()));
}

PackedSequence pack_padded_sequence(const Tensor& input, const Tensor& lengths, bool batch_first, bool enforce_sorted) {
  constexpr std::string_view op = "pack_padded_sequence";
  if (engine::array_of(input, op).dim() < 2 || input.numel() == 0) {
    fail("{}: the input must have steps and a batch, and not be empty, but has shape {}", op, input.sizes());
  }
  const int64_t steps = input.size(batch_first ? 1 : 0), batch = input.size(batch_first ? 0 : 1);
  std::vector<int64_t> counts = read_integers(op, "lengths", lengths);
  if (std::ssize(counts) != batch || std::ranges::min(counts) < 1 || std::ranges::max(counts) > steps) {
    fail("{}: an input of shape {} needs {} lengths from 1 to {}, but got {}", op, input.sizes(), batch, steps,
         IntArrayRef(counts));
  }
  if (enforce_sorted && !std::ranges::is_sorted(counts, std::greater())) {
    fail("{}: the lengths {} are not in decreasing order. Sort the batch, or pass enforce_sorted = false", op,
         IntArrayRef(counts));
  }
  std::vector<int64_t> order = identity(op, batch);
  std::ranges::sort(order, {}, [&](int64_t i) { return std::pair(-counts[i], i); });
  std::ranges::sort(counts, std::greater());
  const std::vector<int64_t> batch_sizes = conjugate(op, counts);
  const Tensor places = padded_places(op, batch_sizes, order, batch_first ? 1 : batch, batch_first ? steps : 1);
  return PackedSequence(input.flatten(0, 1).index_select(0, places.to(input.device())), tensor(batch_sizes),
                        enforce_sorted ? Tensor() : tensor(order, input.device()));
}

PackedSequence pack_sequence(TensorList sequences, bool enforce_sorted) {
  const Tensor padded = pad_sequence(sequences);
  std::vector<int64_t> lengths(sequences.size());
  std::ranges::transform(sequences, lengths.begin(), [](const Tensor& sequence) { return sequence.size(0); });
  return pack_padded_sequence(padded, tensor(lengths), false, enforce_sorted);
}

std::tuple<Tensor, Tensor> pad_packed_sequence(const PackedSequence& sequence, bool batch_first, double padding_value,
                                               std::optional<int64_t> total_length) {
  constexpr std::string_view op = "pad_packed_sequence";
  const std::vector<int64_t> batch_sizes = read_batch_sizes(op, sequence);
  const int64_t batch = batch_sizes[0], steps = total_length.value_or(std::ssize(batch_sizes));
  if (steps < std::ssize(batch_sizes)) {
    fail("{}: total_length is {}, but the longest sequence has {} steps", op, steps, batch_sizes.size());
  }
  const Tensor& data = sequence.data();
  Dims sizes = data.sizes();
  sizes[0] = batch;
  sizes.insert_at(0, steps);
  checked_numel(sizes, op);
  Tensor padded =
      full(sizes, padding_value, data.options())
          .flatten(0, 1)
          .index_copy(0, padded_places(op, batch_sizes, identity(op, batch), batch, 1).to(data.device()), data)
          .view(sizes);
  if (batch_first) padded = padded.transpose(0, 1);
  const Tensor lengths = tensor(conjugate(op, batch_sizes));
  const Tensor& unsorted = sequence.unsorted_indices();
  if (!unsorted.defined()) return {padded, lengths};
  return {padded.index_select(batch_first ? 0 : 1, unsorted), lengths.index_select(0, unsorted.cpu())};
}

}  // namespace astern::nn::utils::rnn
