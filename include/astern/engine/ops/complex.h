// Complex tensors, as far as a spectral layer needs them. docs/science.md lists the ops that take them; any other
// throws.
#pragma once

#include "astern/engine/forward.h"

#pragma GCC visibility push(default)
namespace astern {

/// Views between a complex tensor and a real one with a last dimension of 2, which must have stride 1.
Tensor view_as_real(const Tensor& z);
Tensor view_as_complex(const Tensor& x);

/// From the parts, or from the size and the angle. The two have one floating-point dtype, and broadcast.
Tensor complex(const Tensor& real, const Tensor& imag);
Tensor polar(const Tensor& abs, const Tensor& angle);

/// Views of the parts. `real` of a real tensor is that tensor, and `imag` of one throws.
Tensor real(const Tensor& z);
Tensor imag(const Tensor& z);

/// The conjugate. It is a copy, where LibTorch's is a view; but that of a real tensor is that tensor.
Tensor conj(const Tensor& z);
/// The angle from -pi to pi. At zero it has no slope.
Tensor angle(const Tensor& z);

/// The functions above as methods. No conjugate is ever pending, so `resolve_conj` gives this tensor.
class ComplexMethods {
 public:
  Tensor conj() const;
  Tensor resolve_conj() const;
  Tensor angle() const;
};

}  // namespace astern
#pragma GCC visibility pop
