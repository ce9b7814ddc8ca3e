#include "astern/engine/ops/bilinear.h"

#include "core/check.h"
#include "engine/access.h"
#include "ops/common/autocast.h"

namespace astern {

Tensor bilinear(const Tensor& input1, const Tensor& input2, const Tensor& weight, const optional<Tensor>& bias) {
  if (const ops::Caster cast{"bilinear", input1, input2, weight})
    return bilinear(cast(input1), cast(input2), cast(weight), cast(bias));
  constexpr std::string_view op = "bilinear";
  const IntArrayRef first = engine::array_of(input1, op).sizes(), second = engine::array_of(input2, op).sizes();
  const IntArrayRef forms = engine::array_of(weight, op).sizes();
  if (first.empty() || second.empty() || forms.size() != 3 || first.back() != forms[1] || second.back() != forms[2] ||
      first.slice(0, first.size() - 1) != second.slice(0, second.size() - 1)) {
    fail("{}: expected inputs [..., m] and [..., n] and a weight [outputs, m, n], but got {}, {} and {}", op, first,
         second, forms);
  }
  const bool has_bias = bias && bias->defined();
  if (has_bias && bias->sizes() != forms[0]) fail("{}: expected a bias [{}], but got {}", op, forms[0], bias->sizes());
  if (input1.dtype() != weight.dtype() || input2.dtype() != weight.dtype()) {
    fail("{}: the inputs are {} and {}, but the weight is {}", op, input1.dtype(), input2.dtype(), weight.dtype());
  }

  Dims sizes = first;
  sizes[sizes.size() - 1] = forms[0];
  const Tensor halfway = matmul(input1, weight.transpose(0, 1).flatten(1)).unflatten(-1, {forms[0], forms[2]});
  const Tensor products = (halfway * input2.unsqueeze(-2)).sum(-1, false, weight.dtype()).contiguous().view(sizes);
  return has_bias ? products + *bias : products;
}

}  // namespace astern
