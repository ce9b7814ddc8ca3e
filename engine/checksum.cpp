#include "engine/checksum.h"

#include "dispatch/composite.h"
#include "dispatch/prim.h"
#include "dispatch/tape.h"

namespace astern::engine {
namespace {

constexpr auto kGoldenRatio = static_cast<int64_t>(0x9E3779B97F4A7C15);

Array combined(Op op, const Array& a, const Array& b) { return prim::map(op, kInt64, {&a, &b}); }

// A product carries bits only upwards, so this brings the upper half down. Without the mask, the shift would copy the
// sign, and `x` would fold to the same as `~x`.
Array folded(const Array& x) {
  const Array upper = combined(Op::kShiftRight, x, Array::number(32));
  return combined(Op::kXor, x, combined(Op::kAnd, upper, Array::number(int64_t{0xFFFFFFFF})));
}

Array mixed(const Array& x) { return folded(combined(Op::kMul, x, Array::number(kGoldenRatio))); }

constexpr auto kSumOfHashes = [](ArrayRef<Array> inputs) -> std::vector<Array> {
  const Array& bits = inputs[0];
  const Array places = prim::positions(bits.sizes(), Layout::contiguous(bits.sizes()).strides, bits.device());
  const Array placed = combined(Op::kAdd, bits.dtype() == kInt64 ? folded(bits) : bits,
                                combined(Op::kShiftLeft, places, Array::number(32)));
  const Array hashes = mixed(mixed(placed));  // After one round, changes to the top bits can still cancel in the sum.
  return {prim::reduce(Reducer::kSum, kInt64, hashes, ~DimSet{0}).view({})};
};

}  // namespace

Array checksum_of(const Array& array) {
  const dispatch::Tape::Pause no_tape;  // A tape sees each storage as one dtype.
  const Dtype integer = array.element_size() == 2 ? kInt16 : array.element_size() == 4 ? kInt32 : kInt64;
  const Array bits(array.storage(), isFloatingType(array.dtype()) ? integer : array.dtype(), array.layout());
  return dispatch::run_composite(reinterpret_cast<intptr_t>(&kSumOfHashes), bits, kSumOfHashes)[0];
}

}  // namespace astern::engine
