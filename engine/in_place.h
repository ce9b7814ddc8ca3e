// In-place ops. They have no derivatives of their own: one that is recorded runs its out-of-place form, and the tensor
// takes over that result's elements and history.
#pragma once

#include <string_view>

#include "core/function_ref.h"
#include "engine/access.h"

namespace astern::engine {

/// Ranks bools, integers and floating-point numbers. A result can be written only to a tensor of no lower kind.
inline auto kind_of(Dtype dtype) { return detail::traits_of(dtype).kind; }

using OutOfPlace = FunctionRef<Tensor(const Tensor& old)>;

/// Makes `target` equal `compute(old)`, where `old` stands for its present value and `others` are the op's other
/// operands. The result must have `target`'s shape, and a dtype of no higher kind. Throws, changing nothing, if
/// `target` may not be changed.
Tensor& update(std::string_view op, const Tensor& target, ArrayRef<const Tensor*> others, OutOfPlace compute);

/// The same, but when nothing is recorded, `write` does the work directly. `write` must then check the result's shape
/// and dtype itself.
Tensor& update(std::string_view op, const Tensor& target, ArrayRef<const Tensor*> others, OutOfPlace compute,
               FunctionRef<void(const Array& target)> write);

/// What an op does with the elements that its target had.
enum class OldValue : uint8_t { kKeptInPart, kDiscarded };

/// For an op whose derivatives save neither the old value nor the new one, so that `write` can always do the work
/// directly. `record` gives a history to `outline`, which stands for the new value. `old` may be undefined if it is
/// discarded.
Tensor& update_directly(std::string_view op, const Tensor& target, ArrayRef<const Tensor*> others, OldValue old_value,
                        FunctionRef<Tensor(const Tensor& old, Array outline)> record,
                        FunctionRef<void(const Array& target)> write);

/// Throws unless a result of this shape and dtype can be written to `target`.
void check_fits(std::string_view op, const Array& target, IntArrayRef sizes, Dtype dtype);

/// Throws unless the tensor's elements may be overwritten, leaving aside what autograd would have to record.
void check_writable(std::string_view op, const Tensor& target);

/// For `squeeze_` and its kin: `target` takes the layout and the history of the view that `compute` gives.
Tensor& update_layout(std::string_view op, const Tensor& target, OutOfPlace compute);

}  // namespace astern::engine
