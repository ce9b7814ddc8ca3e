// Copying elements, and changing their dtype or their order in memory.
#pragma once

#include <optional>

#include "astern/engine/forward.h"

#pragma GCC visibility push(default)
namespace astern {

/// A copy that keeps the history. By default its dimensions have the same order in memory as `self`'s.
Tensor clone(const Tensor& self, std::optional<MemoryFormat> memory_format = std::nullopt);

/// LibTorch's old names for `self.to(dtype)`.
Tensor _cast_Float(const Tensor& self, bool non_blocking = false);
Tensor _cast_Double(const Tensor& self, bool non_blocking = false);
Tensor _cast_Int(const Tensor& self, bool non_blocking = false);
Tensor _cast_Long(const Tensor& self, bool non_blocking = false);

/// Sets every element. `value` is a number or a 0-dim tensor.
Tensor& fill_(const Tensor& self, const Scalar& value);
Tensor& fill_(const Tensor& self, const Tensor& value);
Tensor& zero_(const Tensor& self);

/// The methods of `Tensor` that convert, copy or overwrite it.
class ConversionMethods {
 public:
  /// This very tensor if it is already as asked and `copy` is off, and otherwise a converted copy. Floating-point
  /// values become integers by rounding towards zero; NaN and what does not fit give the lowest int32 or int64, and
  /// smaller integers are the low bits of one of those. A copy within host memory is done on return, even if it is
  /// `non_blocking`.
  Tensor to(TensorOptions options = {}, bool non_blocking = false, bool copy = false,
            std::optional<MemoryFormat> memory_format = std::nullopt) const;
  Tensor to(Dtype dtype, bool non_blocking = false, bool copy = false,
            std::optional<MemoryFormat> memory_format = std::nullopt) const;
  Tensor to(Device device, Dtype dtype, bool non_blocking = false, bool copy = false,
            std::optional<MemoryFormat> memory_format = std::nullopt) const;
  Tensor to(const Tensor& other, bool non_blocking = false, bool copy = false,
            std::optional<MemoryFormat> memory_format = std::nullopt) const;
  /// Short forms of `to`. `type_as` takes `other`'s device too, and `cuda` leaves a tensor on the GPU where it is.
  Tensor toType(Dtype dtype) const;
  Tensor type_as(const Tensor& other) const;
  Tensor cpu() const;
  Tensor cuda() const;
  /// A copy, of a tensor on the CPU. Its memory is not pinned, since the library stages copies to a GPU itself.
  Tensor pin_memory() const;
  bool is_pinned() const { return false; }
  /// This very tensor if it `is_contiguous` in that format, and otherwise a copy that is.
  Tensor contiguous(MemoryFormat memory_format = MemoryFormat::Contiguous) const;

  /// Writes `source`, broadcast and converted, to this tensor. The two may overlap.
  Tensor& copy_(const Tensor& source, bool non_blocking = false) const;

  /// Gives this tensor another shape, contiguous from its first element. New elements are uninitialised. It throws if
  /// the tensor requires gradients, or if it would have to outgrow memory that it shares.
  Tensor& resize_(IntArrayRef sizes) const;
  Tensor& resize_as_(const Tensor& other) const;

  /// The functions above as methods.
  Tensor clone(std::optional<MemoryFormat> memory_format = std::nullopt) const;
  Tensor& fill_(const Scalar& value) const;
  Tensor& fill_(const Tensor& value) const;
  Tensor& zero_() const;
};

}  // namespace astern
#pragma GCC visibility pop
