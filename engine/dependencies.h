#pragma once

#include <memory>
#include <string>
#include <unordered_set>
#include <vector>

#include "engine/node_impl.h"
#include "engine/packing.h"
#include "engine/tensor_impl.h"
#include "engine/thread_state.h"

namespace astern::engine {

/// What a checkpoint's function uses from outside, so that an error can name what has changed before its second run. It
/// keeps none of that alive.
class Dependencies {
 public:
  /// Those of the innermost function that this thread is running for the first time, or null.
  static Dependencies* active() {
    Packer* packer = thread_state().packer;
    return packer != nullptr ? packer->dependencies() : nullptr;
  }

  // During the first run. An enclosing checkpoint learns of the uses too.

  /// An op that is being recorded has this operand, which requires gradients.
  void note_differentiable(const Tensor& operand);
  /// Any op has this operand, which may be undefined, and then this result.
  void note_operand(const Tensor& operand);
  void note_result(const Tensor& result);
  /// An op has changed this storage in place.
  void note_write(const Storage& storage);
  void note_setting(const std::shared_ptr<TrackedCell>& cell);

  /// The checkpoint holds this tensor anyway. It may be undefined.
  void note_lasting(const Tensor& tensor);
  /// Whether the tensor lies in such a one, in a parameter or in a module's buffer, so that holding it costs nothing.
  bool lives_on(const Tensor& tensor) const { return lasting_.contains(array_of(tensor).storage().get()); }

  /// A tensor is being saved, and may follow from all that has been noted. What comes after the last one, such as a
  /// final bias, is free to change.
  void confirm();
  /// The first run is over. What it has changed itself does not count.
  void finish();

  // Before the second.

  bool has_written(const Storage& storage) const { return written_.contains(&storage); }
  /// Throws if a tensor that requires gradients has been changed in a way that autograd notices.
  void check_versions() const;
  /// In words; empty if nothing has, or only what the library cannot see.
  std::string what_has_changed() const;

 private:
  struct Differentiable {
    std::weak_ptr<TensorImpl> tensor;
    Dims sizes;
    std::shared_ptr<Version> counter;
    int64_t version;
    LeafClaim claim;
    uint64_t sequence_nr;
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
