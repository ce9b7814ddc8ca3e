// A program is fastest if it knows where each slice starts. But if that is part of its signature, a slice that moves
// needs a program for each place. So offsets stay out of signatures. A program takes each as a constant at first, and
// is replaced by one that takes it as an input when it changes.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "astern/core/array_ref.h"

namespace astern::cache {

/// What a program assumes about the offsets that come with its signature. Each list of those has the same length.
class Offsets {
 public:
  /// Takes the first `num_inputs` as inputs, and the others as constants.
  explicit Offsets(IntArrayRef values = {}, size_t num_inputs = 0);

  /// The first constant that has another value in `values`.
  std::optional<size_t> first_moved(IntArrayRef values) const;
  int64_t constant(size_t position) const { return constants_[position]; }
  /// The same assumptions, but with inputs for the constants that have other values in `values`. After a few such
  /// steps, every offset but 0 becomes an input, so that they come to an end.
  Offsets widened_for(IntArrayRef values) const;

  /// The positions of the inputs, in ascending order.
  ArrayRef<size_t> inputs() const { return inputs_; }

 private:
  static constexpr int64_t kInput = INT64_MIN;

  bool has_moved(size_t position, IntArrayRef values) const {
    return constants_[position] != values[position] && constants_[position] != kInput;
  }

  std::vector<int64_t> constants_;
  std::vector<size_t> inputs_;
  int widenings_ = 0;
};

}  // namespace astern::cache
