#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "astern/engine/tensor.h"
#include "engine/swap.h"

namespace astern::engine {

class Packed;

/// A tensor that a node keeps for backward, with the version that it must still have then.
class SavedTensor {
 public:
  /// Something that the forward op read. It may be undefined. This and the next go through the thread's `Packer`.
  static SavedTensor of_operand(const Tensor& tensor);
  /// One of the node's own results. It is kept without its history, which would be a cycle.
  static SavedTensor of_result(const Tensor& tensor, uint32_t output_nr);
  /// The tensor itself, as it is now.
  static SavedTensor as_is(Tensor tensor);
  /// Holds nothing, but stops its node from running again once it is released.
  static SavedTensor token();

  /// After an in-place op: the result now lives in `tensor`.
  void move_result_to(const Tensor& tensor);

  /// Undefined if it is packed or released.
  const Tensor& tensor() const { return tensor_; }
  std::optional<uint32_t> output_nr() const { return output_nr_; }

  bool is_released() const { return is_released_; }
  /// Whether `Module::to` has replaced the leaf that it is, or is a view of.
  bool is_poisoned() const { return claim_.is_stale(); }
  /// How many in-place ops it has seen since it was saved.
  int64_t changes() const;
  /// Throws if it is any of those.
  void check(std::string_view node) const;

  /// The tensor, after the checks. If it is packed, this may run any code of the user's, and it gets an operand's
  /// history back only `with_history`.
  Tensor unpack(std::string_view node, bool with_history) const;

  /// Null unless it is packed.
  Packed* packed() const;
  /// For one that is packed: a plain one, if the tensor is at hand.
  std::optional<SavedTensor> peek() const;
  /// For one that is packed: a plain one whose tensor has the original's layout, and no data.
  SavedTensor outline() const;
  /// Frees what `unpack` has left at hand.
  void put_away() const;

  /// Returns what was held. A number is kept: it costs nothing, and LibTorch lets a node that saved only scalars run
  /// again.
  SavedTensor release();

  /// The same checks on another tensor, whose version counter starts from this one's. It must not be packed.
  SavedTensor with_stand_in(Tensor stand_in) const;

 private:
  struct Parcel;

  void pack();
  SavedTensor unpacked_as(Tensor tensor) const;

  Tensor tensor_;
  std::shared_ptr<const Parcel> parcel_;
  LeafClaim claim_;
  int64_t version_ = 0;
  std::optional<uint32_t> output_nr_;
  bool is_token_ = false;
  bool is_released_ = false;
};

}  // namespace astern::engine
