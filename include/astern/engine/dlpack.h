// Sharing tensors with other libraries, with no copy. Autograd does not notice what they write.
#pragma once

#include <functional>

#include "astern/engine/tensor.h"

/// Defined in <dlpack/dlpack.h>.
struct DLManagedTensor;

#pragma GCC visibility push(default)
namespace astern {

/// The elements stay alive until the receiver calls the result's `deleter`, which it must do once.
DLManagedTensor* toDLPack(const Tensor& src);

/// Takes `src` over. When the last tensor that uses its elements is gone, its own `deleter` is called; or else this
/// `deleter`, if there is one, with the first element. Throws, and leaves `src` to the caller, if the elements are not
/// on the CPU, have a type that astern lacks, are not aligned, or have a negative stride.
Tensor fromDLPack(DLManagedTensor* src, std::function<void(void*)> deleter = {});

}  // namespace astern
#pragma GCC visibility pop
