#include "ops/common/promotion.h"

#include <algorithm>
#include <array>
#include <optional>

#include "core/check.h"
#include "dispatch/prim.h"
#include "engine/in_place.h"

namespace astern {
namespace ops {
namespace {

using Arrays = SmallVector<const Array*, 3>;

Arrays arrays_for(std::string_view op, Op primitive, Dtype dtype, Operands operands) {
  if (!accepts(primitive, dtype)) fail("{}: cannot be computed in {}; convert the operands with to()", op, dtype);
  Arrays arrays;
  for (const Tensor* operand : operands) arrays.push_back(&array_of(*operand, op));
  return arrays;
}

// What a floating-point number counts as, and what integers become where an op needs fractions.
Dtype floating_kind(Operands operands) {
  const bool are_numbers = std::ranges::all_of(operands, [](const Tensor* operand) { return is_number(*operand); });
  return are_numbers ? kFloat64 : get_default_dtype();
}

Dtype dtype_for(std::string_view op, Op primitive, Operands operands) {
  return info(primitive).domain == Domain::kFloating ? promoted_to_floating(op, operands) : promoted(op, operands);
}

}  // namespace

Dtype promoted(std::string_view op, Operands operands) {
  enum Rank : uint8_t { kDimensioned, kZeroDim, kNumber, kRanks };
  std::array<std::optional<Dtype>, kRanks> widest;
  for (const Tensor* operand : operands) {
    const Array& array = array_of(*operand, op);
    const Rank rank = array.dim() > 0 ? kDimensioned : is_number(*operand) ? kNumber : kZeroDim;
    const Dtype dtype = rank == kNumber && array.dtype() == kFloat64 ? floating_kind(operands) : array.dtype();
    widest[rank] = promote_types(widest[rank].value_or(kBool), dtype);
  }
  Dtype result = kBool;
  for (const std::optional<Dtype>& dtype : widest) {
    if (dtype && kind_of(*dtype) > kind_of(result)) result = *dtype;
  }
  return result;
}

Dtype promoted_to_floating(std::string_view op, Operands operands) {
  const Dtype dtype = promoted(op, operands);
  return isFloatingType(dtype) ? dtype : floating_kind(operands);
}

void check_floating(std::string_view op, const Tensor& tensor) { check_floating(op, array_of(tensor, op).dtype()); }

void check_floating(std::string_view op, Dtype dtype) {
  if (!isFloatingType(dtype)) fail("{}: needs a floating-point tensor, but got {}; convert it with to()", op, dtype);
}

void check_wide_floating(std::string_view op, const Tensor& tensor) {
  check_floating(op, tensor);
  if (is_narrow(tensor.dtype()))
    fail("{}: needs float32 or float64, but got {}; convert it with to()", op, tensor.dtype());
}

void check_mask(std::string_view op, const Tensor& mask) {
  const Dtype dtype = array_of(mask, op).dtype();
  if (dtype != kBool) fail("{}: the mask must be bool, but is {}; compare it with something", op, dtype);
}

void check_same_dtype(std::string_view op, const Tensor& a, const Tensor& b) {
  const Dtype first = array_of(a, op).dtype();
  const Dtype second = array_of(b, op).dtype();
  if (first != second) fail("{}: the dtypes {} and {} differ. Convert one with to()", op, first, second);
}

Dims common_sizes(std::string_view op, Operands operands) {
  Dims sizes = array_of(*operands.front(), op).sizes();
  for (const Tensor* operand : operands.slice(1)) {
    const IntArrayRef next = array_of(*operand, op).sizes();
    if (!next.empty() && next != sizes) sizes = broadcast_sizes(sizes, next, op);
  }
  return sizes;
}

Array map(std::string_view op, Op primitive, Dtype dtype, Operands operands) {
  common_sizes(op, operands);
  return prim::map(primitive, dtype, arrays_for(op, primitive, dtype, operands));
}

Array map(std::string_view op, Op primitive, Operands operands) {
  return map(op, primitive, dtype_for(op, primitive, operands), operands);
}

void map_into(const Array& target, std::string_view op, Op primitive, Dtype dtype, Operands operands) {
  check_fits(op, target, common_sizes(op, operands), result_dtype(primitive, dtype));
  prim::map_into(target, primitive, dtype, arrays_for(op, primitive, dtype, operands));
}

void map_into(const Array& target, std::string_view op, Op primitive, Operands operands) {
  map_into(target, op, primitive, dtype_for(op, primitive, operands), operands);
}

}  // namespace ops

Dtype result_type(const Tensor& a, const Tensor& b) { return ops::promoted("result_type", {&a, &b}); }
Dtype result_type(const Tensor& a, const Scalar& b) { return result_type(a, engine::number(b)); }

}  // namespace astern
