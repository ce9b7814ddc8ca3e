// Batches of sequences that differ in length. Lengths decide shapes, so they are read on the host.
#pragma once

#include <cstdint>
#include <optional>
#include <tuple>

#include "astern/engine/ops/recurrent.h"

#pragma GCC visibility push(default)
namespace astern::nn::utils::rnn {

/// Sequences with no padding: the first step of each, then the second of each that has one, and so on. Within a step,
/// longer sequences come first.
class PackedSequence {
 public:
  /// Prefer the functions below. `unsorted_indices` is by default the inverse of `sorted_indices`.
  explicit PackedSequence(Tensor data, Tensor batch_sizes, Tensor sorted_indices = {}, Tensor unsorted_indices = {});

  /// `[sum of the lengths, ...]`.
  const Tensor& data() const { return data_; }
  /// How many sequences each step has.
  const Tensor& batch_sizes() const { return batch_sizes_; }
  /// Where each sequence was in the batch, and the reverse. They are undefined if the batch was sorted already.
  const Tensor& sorted_indices() const { return sorted_indices_; }
  const Tensor& unsorted_indices() const { return unsorted_indices_; }

  /// The same sequences with their data converted. The indices follow it to its device; `batch_sizes` stays.
  PackedSequence to(TensorOptions options) const;
  PackedSequence cpu() const { return to(Device(kCPU)); }
  PackedSequence cuda() const { return to(Device(kCUDA)); }
  /// Of the data.
  bool is_cuda() const { return data_.is_cuda(); }

 private:
  Tensor data_;
  Tensor batch_sizes_;
  Tensor sorted_indices_;
  Tensor unsorted_indices_;
};

/// Keeps the first `lengths[i]` steps, at least one, of sequence `i` in `[steps, batch, ...]`, or with `batch_first`,
/// `[batch, steps, ...]`. With `enforce_sorted`, no sequence may be longer than the one before.
PackedSequence pack_padded_sequence(const Tensor& input, const Tensor& lengths, bool batch_first = false,
                                    bool enforce_sorted = true);
/// The same from a list of `[steps, ...]`.
PackedSequence pack_sequence(TensorList sequences, bool enforce_sorted = true);

/// The reverse: the padded batch in its first order, and the lengths. It has `total_length` steps, by default as few as
/// it needs.
std::tuple<Tensor, Tensor> pad_packed_sequence(const PackedSequence& sequence, bool batch_first = false,
                                               double padding_value = 0,
                                               std::optional<int64_t> total_length = std::nullopt);

/// Stacks a list of `[steps, ...]`, filling out the shorter ones: the op of that name.
using astern::pad_sequence;

/// The permutation that undoes this one. It may be undefined.
Tensor invert_permutation(const Tensor& permutation);

}  // namespace astern::nn::utils::rnn
#pragma GCC visibility pop
