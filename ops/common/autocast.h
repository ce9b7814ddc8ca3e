// How an op takes part in autocast. One that is on LibTorch's lists starts so:
//
//   if (const Caster cast{"mm", a, b}) return mm(cast(a), cast(b));
#pragma once

#include <string_view>
#include <vector>

#include "engine/autocast.h"
#include "ops/common/prelude.h"

namespace astern::ops {

class Caster {
 public:
  /// It is true if autocast is on for the operands' device, and has `op` on a list there. Autocast is then off for as
  /// long as this exists.
  template <class... Tensors>
  explicit Caster(std::string_view op, const Tensors&... operands) {
    const detail::AutocastModes& modes = engine::thread_state().autocast;
    if (modes.cpu.is_enabled || modes.gpu.is_enabled) [[unlikely]]
      choose(op, {&operands...});
  }

  explicit operator bool() const { return inside_.has_value(); }

  /// Float64 tensors, and those that are undefined, not floating-point or on another device, stay as they are.
  Tensor operator()(const Tensor& x) const;
  optional<Tensor> operator()(const optional<Tensor>& x) const { return x ? optional((*this)(*x)) : nullopt; }
  std::vector<Tensor> operator()(TensorList tensors) const;

 private:
  void choose(std::string_view op, ArrayRef<const Tensor*> operands);
  bool converts(const Tensor& x) const;

  Dtype dtype_ = kFloat32;
  bool is_on_gpu_ = false;
  optional<engine::NoAutocast> inside_;
};

/// Whether a product can take `x` beside an operand of that dtype: it has the same, or autocast will convert both.
inline bool can_be_multiplied(const Tensor& x, Dtype dtype) {
  return x.dtype() == dtype || (wide(x.dtype()) == wide(dtype) && Caster("linear", x));
}

}  // namespace astern::ops
