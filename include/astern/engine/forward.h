// The names that declarations of ops need before Tensor itself is complete.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "astern/core/array_ref.h"
#include "astern/core/scalar.h"
#include "astern/engine/options.h"

namespace astern {

class Tensor;
using TensorList = ArrayRef<Tensor>;

using std::nullopt;
using std::optional;

/// The four places where a hook can be registered.
enum class HookKind : uint8_t { kTensor, kPre, kPost, kPostAccumulate };

template <HookKind kind>
class HookFor;
class HookHandle;

namespace autograd {
class Node;
using Variable = Tensor;
using variable_list = std::vector<Tensor>;
using tensor_list = std::vector<Tensor>;
}  // namespace autograd

using autograd::variable_list;

}  // namespace astern
