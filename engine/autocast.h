// What autocast needs of the engine: the conversions of parameters, and a way to switch it off inside an op.
#pragma once

#include "core/scoped_value.h"
#include "engine/access.h"
#include "engine/thread_state.h"

namespace astern::engine {

/// The library's own formulas choose their dtypes themselves. While one of these exists, nothing is autocast.
class NoAutocast {
  ScopedValue<detail::AutocastModes> modes_{thread_state().autocast, {}};
};

/// `x.to(dtype)`, for a narrow dtype. A parameter's copy is made once, and used until the parameter changes.
Tensor narrow_copy(const Tensor& x, Dtype dtype);

/// `x.to(values.dtype())`, where the values are at hand. It is in conversion.cpp.
Tensor as_conversion_of(const Tensor& x, Array values);

}  // namespace astern::engine
