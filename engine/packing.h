// The interface through which saved tensors can be stored in another form, as checkpoints and `saved_tensors_hooks`
// store them.
#pragma once

#include <memory>

#include "astern/engine/tensor.h"

namespace astern::engine {

class Dependencies;

/// What a node keeps in place of a saved tensor. Thread-safe.
class Packed {
 public:
  virtual ~Packed() = default;

  /// Returns the tensor. It may run any code of the user's.
  virtual Tensor unpack() = 0;

  /// Returns what `unpack` would, if that is already available, and otherwise an undefined tensor.
  virtual Tensor peek() { return {}; }
  /// Identifies where the tensor comes from. Unpacking one tensor makes all tensors with the same source available to
  /// `peek`.
  virtual const void* source() const { return this; }
  /// Frees what `unpack` has cached. It is called when the node is done with the tensor for this pass.
  virtual void drop_unpacked() {}
};

class Packer {
 public:
  /// Returning null keeps the tensor as it is.
  virtual std::shared_ptr<Packed> pack(const Tensor& tensor) = 0;

  /// Where ops note what they use, if a checkpoint's function is running for the first time.
  virtual Dependencies* dependencies() { return nullptr; }

 protected:
  ~Packer() = default;
};

}  // namespace astern::engine
