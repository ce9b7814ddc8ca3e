#pragma once

#include <memory>
#include <string>
#include <unordered_set>
#include <vector>

#include "engine/node_impl.h"
#include "engine/packing.h"
#include "engine/tensor_impl.h"
#include "engine/thread_state.h"
#include "engine/tracked_cell.h"

namespace astern::engine {

/// What a checkpoint's function uses from outside, so that an error can name what has changed before its second run. It
/// keeps none of that alive.
class Dependencies {
 public:
  /// The dependencies of the innermost checkpointed function that this thread is running for the first time, or null.
  static Dependencies* active() {
    Packer* packer = thread_state().packer;
    return packer != nullptr ? packer->dependencies() : nullptr;
  }

  // These are called during the first run. An enclosing checkpoint learns of the uses too.

  /// Notes an operand that requires gradients, of an op that is being recorded.
  void note_differentiable(const Tensor& operand);
  /// These note an operand of any op, which may be undefined, and then the op's result.
  void note_operand(const Tensor& operand);
  void note_result(const Tensor& result);
  /// Notes that an op has changed this storage in place.
  void note_write(const Storage& storage);
  void note_setting(const std::shared_ptr<TrackedCell>& cell);

  /// Notes a tensor that the checkpoint holds anyway. It may be undefined.
  void note_lasting(const Tensor& tensor);
  /// Whether the tensor lies in one that `note_lasting` was given, in a parameter or in a module's buffer, so that
  /// holding it costs nothing.
  bool lives_on(const Tensor& tensor) const { return lasting_.contains(array_of(tensor).storage().get()); }

  /// Called when a tensor is saved, since that tensor may depend on all that has been noted so far. Whatever is first
  /// used after the last saved tensor, such as a final bias, is free to change.
  void confirm();
  /// Called when the first run is over. Changes that the run made itself do not count as changes.
  void finish();

  // These are called before the second run.

  bool has_written(const Storage& storage) const { return written_.contains(&storage); }
  /// Throws if a tensor that requires gradients has been changed in a way that autograd notices.
  void check_versions() const;
  /// Describes what has changed since the first run. It is empty if nothing has, or only something that the library
  /// cannot see.
  std::string what_has_changed() const;

 private:
  struct Differentiable {
    std::weak_ptr<TensorImpl> tensor;
    Dims sizes;
    std::shared_ptr<Version> counter;
    int64_t version;
    LeafClaim claim;
  };
  struct Operand {
    std::weak_ptr<TensorImpl> tensor;
    Dims sizes;
    std::weak_ptr<Storage> storage;
    int64_t writes;
  };
  struct Setting {
    std::weak_ptr<TrackedCell> cell;
    int64_t value;
  };
  template <class T>
  struct Notes {
    ArrayRef<T> confirmed() const { return {all.data(), num_confirmed}; }

    std::vector<T> all;
    size_t num_confirmed = 0;
  };

  Dependencies* outer_ = active();
  uint64_t first_node_ = next_sequence_nr();
  std::unordered_set<const void*> seen_;  // The counters, storages and cells that are noted, or that the run has made.
  std::unordered_set<const Storage*> lasting_, written_;
  Notes<Differentiable> differentiables_;
  Notes<Operand> operands_;
  Notes<Setting> settings_;
};

}  // namespace astern::engine
