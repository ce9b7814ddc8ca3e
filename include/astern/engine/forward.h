// The names that declarations of ops need before Tensor itself is complete.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "astern/core/array_ref.h"
#include "astern/core/scalar.h"
#include "astern/engine/options.h"

#pragma GCC visibility push(default)
namespace astern {

/// Defined in tensor.h.
class Tensor;
/// Borrowed, for arguments. To keep tensors, use a `variable_list`.
using TensorList = ArrayRef<Tensor>;

/// Standard names that LibTorch programs expect in the library's namespace.
using std::nullopt;
using std::optional;

/// The four places where a hook can be registered: on a tensor's gradient, before a node, after a node, and after a
/// leaf's `grad()` has been added to.
enum class HookKind : uint8_t { kTensor, kPre, kPost, kPostAccumulate };

/// Defined in <astern/hooks/hooks.h>.
template <HookKind kind>
class HookFor;
class HookHandle;

namespace autograd {
class Node;
/// Autograd's names for a tensor, and for a list that owns its handles.
using Variable = Tensor;
using variable_list = std::vector<Tensor>;
using tensor_list = std::vector<Tensor>;
}  // namespace autograd

/// Usable without `autograd::`.
using autograd::variable_list;

}  // namespace astern
#pragma GCC visibility pop
