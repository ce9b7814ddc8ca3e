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
  /// Saves a tensor that the forward op read, which may be undefined. This function and `of_result` go through the
  /// thread's `Packer`.
  static SavedTensor of_operand(const Tensor& tensor);
  /// Saves one of the node's own results. It is kept without its history, which would be a cycle.
  static SavedTensor of_result(const Tensor& tensor, uint32_t output_nr);
  /// Saves the tensor itself, as it is now.
  static SavedTensor as_is(Tensor tensor);
  /// Holds nothing, but stops its node from running again once it is released.
  static SavedTensor token();

  /// Called after an in-place op, when the saved result has moved to `tensor`.
  void move_result_to(const Tensor& tensor);

  /// For a node that shows its tensors to nobody. A tensor that needs no gradient is held through an alias from now on,
  /// since an in-place op could give it a history that leads to this node, and neither would ever be freed.
  void hold_by_alias();

  /// Undefined if the tensor is packed or released.
  const Tensor& tensor() const { return tensor_; }
  std::optional<uint32_t> output_nr() const { return output_nr_; }

  bool is_released() const { return is_released_; }
  /// Whether `Module::to` has replaced the leaf that the tensor is, or is a view of.
  bool is_poisoned() const { return claim_.is_stale(); }
  /// How many in-place ops the tensor has seen since it was saved.
  int64_t changes() const;
  /// Throws, naming `node`, if the tensor is released, poisoned or changed.
  void check(std::string_view node) const;

  /// Returns the tensor, after `check`. If the tensor is packed, this may run any code of the user's, and an operand
  /// gets its history back only if `with_history` is set.
  Tensor unpack(std::string_view node, bool with_history) const;

  /// Null unless the tensor is packed.
  Packed* packed() const;
  /// For a packed tensor: its unpacked form, if that is available without unpacking.
  std::optional<SavedTensor> peek() const;
  /// For a packed tensor: an unpacked form that has the original's layout, and no data.
  SavedTensor outline() const;
  /// Frees what `unpack` has cached.
  void drop_unpacked() const;

  /// Releases the tensor, and returns what was held. A number is kept: it costs nothing, and LibTorch lets a node that
  /// saved only scalars run again.
  SavedTensor release();

  /// Returns a copy that makes the same checks on `stand_in`, whose version counter must start from the saved tensor's.
  /// The saved tensor must not be packed.
  SavedTensor with_stand_in(Tensor stand_in) const;

 private:
  struct PackedRecord;

  void pack();
  SavedTensor unpacked_as(Tensor tensor) const;

  Tensor tensor_;
  std::shared_ptr<const PackedRecord> packed_record_;
  LeafClaim claim_;
  int64_t version_ = 0;
  std::optional<uint32_t> output_nr_;
  bool is_token_ = false;
  bool is_released_ = false;
};

}  // namespace astern::engine
