#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "astern/engine/tensor.h"

namespace astern::engine {

/// Tells `swap_tensors` that a backward which can still run depends on a leaf's elements, and learns whether the leaf
/// has been replaced all the same. It does not keep the leaf alive.
class LeafClaim {
 public:
  LeafClaim() = default;
  /// Claims the tensor if it is a leaf, its base if it is a view of a leaf, and otherwise nothing.
  explicit LeafClaim(const Tensor& tensor);
  LeafClaim(const LeafClaim& other);
  LeafClaim(LeafClaim&&) noexcept = default;
  LeafClaim& operator=(LeafClaim other) noexcept;
  ~LeafClaim();

  bool is_stale() const;

 private:
  std::weak_ptr<TensorImpl> leaf_;
  uint32_t swaps_ = 0;
};

/// What `Module::to` does to a tensor: `swap_tensors` with `data` that never refuses, and keeps `requires_grad` and
/// `.grad`. Views of the tensor keep the old elements, and a node that has saved it is poisoned too.
void replace_data(const Tensor& tensor, const Tensor& data);

/// The error for running a node that was made before a swap.
[[noreturn]] void fail_as_poisoned(std::string_view node);

}  // namespace astern::engine
