#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "astern/engine/tensor.h"

namespace astern::engine {

/// A tensor that a node keeps for backward, with the version that it must still have then.
class SavedTensor {
 public:
  /// Something that the forward op read. It may be undefined.
  static SavedTensor of_operand(const Tensor& tensor);
  /// One of the node's own results. It is kept without its history, which would be a cycle.
  static SavedTensor of_result(const Tensor& tensor, uint32_t output_nr);
  /// The tensor itself, as it is now.
  static SavedTensor as_is(Tensor tensor);
  /// Holds nothing, but stops its node from running again once it is released.
  static SavedTensor token();

  /// Undefined once it is released.
  const Tensor& tensor() const { return tensor_; }
  std::optional<uint32_t> output_nr() const { return output_nr_; }

  bool is_released() const { return is_released_; }
  /// How many in-place ops it has seen since it was saved.
  int64_t changes() const;
  /// Throws if it is released or changed.
  void check(std::string_view node) const;

  /// A number is kept: it costs nothing, and LibTorch lets a node that saved only scalars run again.
  Tensor release();

  /// The same checks on another tensor, whose version counter starts from this one's.
  SavedTensor with_stand_in(Tensor stand_in) const;

 private:
  Tensor tensor_;
  int64_t version_ = 0;
  std::optional<uint32_t> output_nr_;
  bool is_token_ = false;
  bool is_released_ = false;
};

}  // namespace astern::engine
