// Writing to a tensor that the caller has made, and resizing it to fit.
#include "astern/engine/ops/out.h"

#include <algorithm>

#include "core/check.h"
#include "core/gpu.h"
#include "dispatch/prim.h"
#include "dispatch/recorder.h"
#include "engine/autocast.h"
#include "engine/differentiable.h"
#include "engine/in_place.h"
#include "engine/tensor_impl.h"
#include "ops/common/prelude.h"

namespace astern {

using namespace ops;

namespace {

Tensor& write_out(std::string_view op, const Tensor& out, const Tensor& value) {
  if (records({&out, &value})) {
    fail("{}: an argument requires gradients, but a function with `out` cannot be differentiated", op);
  }
  if (const Array& target = array_of(out, op); target.numel() == 0 && target.sizes() != value.sizes()) {
    check_writable(op, out);
    const Tensor resized = empty(value.sizes(), out.options());
    check_fits(op, array_of(resized), value.sizes(), value.scalar_type());
    out.set_data(resized);
  }
  check_fits(op, array_of(out), value.sizes(), value.scalar_type());
  return out.copy_(value);
}

// A contiguous array of `sizes` that starts where `old` does.
Array resized(const Array& old, IntArrayRef sizes) {
  Layout layout = Layout::contiguous(sizes);
  const int64_t held = std::max<int64_t>(old.storage()->bytes() / old.element_size() - old.layout().offset, 0);
  if (layout.numel() <= held) return old.view({layout.sizes, layout.strides, old.layout().offset});
  const void* elements = prim::write_data(old, "resize_");  // No tape holds the storage afterwards.
  if (old.storage().use_count() > 1 || old.storage()->is_borrowed()) {
    fail("resize_: cannot grow shape {} to {}, because the memory is shared. Resize a clone", old.sizes(), sizes);
  }
  Array grown = Array::allocate(old.dtype(), std::move(layout), old.device());
  gpu::copy(old.device(), grown.data(), old.device(), elements, held * old.element_size());
  return grown;
}

}  // namespace

Tensor& ConversionMethods::resize_(IntArrayRef sizes) const {
  const Tensor& x = self(this);
  checked_numel(sizes, "resize_");
  if (array_of(x, "resize_").sizes() != sizes) {
    dispatch::forbid_repeating("calls resize_");
    if (x.requires_grad())
      fail("resize_: cannot resize a tensor that requires gradients, from {} to {}", x.sizes(), sizes);
    x.set_data(wrap(resized(array_of(x), sizes)));
    ++*impl_of(x).version;
  }
  return const_cast<Tensor&>(x);
}

Tensor& ConversionMethods::resize_as_(const Tensor& other) const {
  return resize_(array_of(other, "resize_as_").sizes());
}

Tensor& add_out(const Tensor& out, const Tensor& self, const Tensor& other, const Scalar& alpha) {
  return write_out("add_out", out, add(self, other, alpha));
}
Tensor& sub_out(const Tensor& out, const Tensor& self, const Tensor& other, const Scalar& alpha) {
  return write_out("sub_out", out, sub(self, other, alpha));
}
Tensor& mul_out(const Tensor& out, const Tensor& self, const Tensor& other) {
  return write_out("mul_out", out, mul(self, other));
}
Tensor& div_out(const Tensor& out, const Tensor& self, const Tensor& other) {
  return write_out("div_out", out, div(self, other));
}
Tensor& maximum_out(const Tensor& out, const Tensor& self, const Tensor& other) {
  return write_out("maximum_out", out, maximum(self, other));
}
Tensor& minimum_out(const Tensor& out, const Tensor& self, const Tensor& other) {
  return write_out("minimum_out", out, minimum(self, other));
}
Tensor& addcmul_out(const Tensor& out, const Tensor& self, const Tensor& tensor1, const Tensor& tensor2,
                    const Scalar& value) {
  return write_out("addcmul_out", out, addcmul(self, tensor1, tensor2, value));
}
Tensor& addcdiv_out(const Tensor& out, const Tensor& self, const Tensor& tensor1, const Tensor& tensor2,
                    const Scalar& value) {
  return write_out("addcdiv_out", out, addcdiv(self, tensor1, tensor2, value));
}
Tensor& pow_out(const Tensor& out, const Tensor& self, const Scalar& exponent) {
  const NoAutocast no_autocast;
  return write_out("pow_out", out, pow(self, exponent));
}
Tensor& clamp_out(const Tensor& out, const Tensor& self, const optional<Scalar>& min, const optional<Scalar>& max) {
  return write_out("clamp_out", out, clamp(self, min, max));
}
Tensor& where_out(const Tensor& out, const Tensor& condition, const Tensor& self, const Tensor& other) {
  return write_out("where_out", out, where(condition, self, other));
}

Tensor& neg_out(const Tensor& out, const Tensor& self) { return write_out("neg_out", out, neg(self)); }
Tensor& abs_out(const Tensor& out, const Tensor& self) { return write_out("abs_out", out, abs(self)); }
Tensor& sqrt_out(const Tensor& out, const Tensor& self) { return write_out("sqrt_out", out, sqrt(self)); }
Tensor& exp_out(const Tensor& out, const Tensor& self) {
  const NoAutocast no_autocast;
  return write_out("exp_out", out, exp(self));
}
Tensor& log_out(const Tensor& out, const Tensor& self) {
  const NoAutocast no_autocast;
  return write_out("log_out", out, log(self));
}
Tensor& sin_out(const Tensor& out, const Tensor& self) { return write_out("sin_out", out, sin(self)); }
Tensor& cos_out(const Tensor& out, const Tensor& self) { return write_out("cos_out", out, cos(self)); }
Tensor& tanh_out(const Tensor& out, const Tensor& self) { return write_out("tanh_out", out, tanh(self)); }
Tensor& sigmoid_out(const Tensor& out, const Tensor& self) { return write_out("sigmoid_out", out, sigmoid(self)); }

Tensor& mm_out(const Tensor& out, const Tensor& a, const Tensor& b) {
  const NoAutocast no_autocast;
  return write_out("mm_out", out, mm(a, b));
}
Tensor& bmm_out(const Tensor& out, const Tensor& a, const Tensor& b) {
  const NoAutocast no_autocast;
  return write_out("bmm_out", out, bmm(a, b));
}
Tensor& mv_out(const Tensor& out, const Tensor& a, const Tensor& b) {
  const NoAutocast no_autocast;
  return write_out("mv_out", out, mv(a, b));
}
Tensor& matmul_out(const Tensor& out, const Tensor& a, const Tensor& b) {
  const NoAutocast no_autocast;
  return write_out("matmul_out", out, matmul(a, b));
}
Tensor& addmm_out(const Tensor& out, const Tensor& x, const Tensor& a, const Tensor& b, const Scalar& beta,
                  const Scalar& alpha) {
  const NoAutocast no_autocast;
  return write_out("addmm_out", out, addmm(x, a, b, beta, alpha));
}

Tensor& sum_out(const Tensor& out, const Tensor& x, OptionalIntArrayRef dims, bool keepdim) {
  const NoAutocast no_autocast;
  return write_out("sum_out", out, sum(x, dims, keepdim, array_of(out, "sum_out").dtype()));
}
Tensor& mean_out(const Tensor& out, const Tensor& x, OptionalIntArrayRef dims, bool keepdim) {
  return write_out("mean_out", out, mean(x, dims, keepdim, array_of(out, "mean_out").dtype()));
}
Tensor& cat_out(const Tensor& out, TensorList tensors, int64_t dim) {
  return write_out("cat_out", out, cat(tensors, dim));
}
Tensor& stack_out(const Tensor& out, TensorList tensors, int64_t dim) {
  return write_out("stack_out", out, stack(tensors, dim));
}
Tensor& index_select_out(const Tensor& out, const Tensor& x, int64_t dim, const Tensor& index) {
  return write_out("index_select_out", out, index_select(x, dim, index));
}
Tensor& gather_out(const Tensor& out, const Tensor& x, int64_t dim, const Tensor& index) {
  return write_out("gather_out", out, gather(x, dim, index));
}

}  // namespace astern
