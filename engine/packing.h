// The seam through which saved tensors can be kept some other way than as they are.
#pragma once

#include <memory>

#include "astern/engine/tensor.h"

namespace astern::engine {

class Dependencies;

/// What a node keeps in place of a saved tensor. Thread-safe.
class Packed {
 public:
  virtual ~Packed() = default;

  /// May run any code of the user's.
  virtual Tensor unpack() = 0;

  /// What `unpack` would give, if it is at hand; otherwise undefined.
  virtual Tensor peek() { return {}; }
  /// Unpacking one puts all that have its source at hand.
  virtual const void* source() const { return this; }
  /// Its node is done with it for this pass.
  virtual void put_away() {}
};

class Packer {
 public:
  /// Null keeps the tensor as it is.
  virtual std::shared_ptr<Packed> pack(const Tensor& tensor) = 0;

  /// Where ops note what they use, if a checkpoint's function is running for the first time.
  virtual Dependencies* dependencies() { return nullptr; }

 protected:
  ~Packer() = default;
};

}  // namespace astern::engine
