// What the ops that make a new array share.
#pragma once

#include <optional>
#include <string_view>

#include "engine/access.h"

namespace astern::engine {

/// The device that `options` asks for, or else `fallback`. Throws, naming `op`, unless tensors can be made there.
Device device_from(std::string_view op, const TensorOptions& options, Device fallback = kCPU);

/// The dtype that `options` asks for, or else `fallback`. Throws, naming `op`, if no tensor can have these options.
Dtype dtype_from(std::string_view op, const TensorOptions& options, Dtype fallback = get_default_dtype());

/// A dense layout. Throws, naming `op`, if `sizes` is no valid shape or does not suit `format`.
Layout new_layout(std::string_view op, IntArrayRef sizes, MemoryFormat format = MemoryFormat::Contiguous);

/// A dense layout with `model`'s sizes and, unless `format` says otherwise, `model`'s order in memory.
Layout layout_like(std::string_view op, const Array& model, std::optional<MemoryFormat> format = std::nullopt);

/// A new array that holds `source`, converted and broadcast, on its own device or on another.
Array copy_as(const Array& source, Dtype dtype, Layout layout);
Array copy_as(const Array& source, Dtype dtype, Layout layout, Device device);

/// `array`, or a copy if a map on `device` could not read it.
Array within_reach(const Array& array, Device device);

/// The new array `value` with a dense `layout` of its own sizes. It is copied only if its elements have to move.
Array laid_out(const Array& value, Layout layout);

/// A new tensor whose elements are all `value`.
Tensor constant_tensor(const Scalar& value, Dtype dtype, Layout layout, Device device);

/// Throws, naming `op`, if `value` is outside `dtype`'s range.
void check_range(std::string_view op, const Scalar& value, Dtype dtype);

/// Returns `number(value)`, after `check_range`.
Tensor number_as(std::string_view op, const Scalar& value, Dtype dtype);

/// A leaf that requires gradients if `options` says so.
Tensor new_leaf(Array array, const TensorOptions& options);

}  // namespace astern::engine
