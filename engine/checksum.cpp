#include "engine/checksum.h"

#include "compiler/composite.h"
#include "compiler/prim.h"

namespace astern::engine {
namespace {

constexpr auto kGoldenRatio = static_cast<int64_t>(0x9E3779B97F4A7C15);

Array combined(Op op, const Array& a, const Array& b) { return prim::map(op, kInt64, {&a, &b}); }

// A product carries bits only upwards, so this brings the upper half down.
Array folded(const Array& x) { return combined(Op::kXor, x, combined(Op::kShiftRight, x, Array::number(32))); }

constexpr auto kSumOfHashes = [](ArrayRef<Array> inputs) -> std::vector<Array> {
  const Array& bits = inputs[0];
  const Array places = prim::positions(bits.sizes(), Layout::contiguous(bits.sizes()).strides, bits.device());
  const Array placed = combined(Op::kAdd, bits.dtype() == kInt64 ? folded(bits) : bits,
                                combined(Op::kShiftLeft, places, Array::number(32)));
  const Array hashes = folded(combined(Op::kMul, placed, Array::number(kGoldenRatio)));
  return {prim::reduce(Reducer::kSum, kInt64, hashes, ~DimSet{0}).view({})};
};

}  // namespace

Array checksum_of(const Array& array) {
  const Dtype integer = array.dtype() == kFloat32 ? kInt32 : array.dtype() == kFloat64 ? kInt64 : array.dtype();
  const Array bits(array.storage(), integer, array.layout());
  return compiler::run_composite(reinterpret_cast<intptr_t>(&kSumOfHashes), bits, kSumOfHashes)[0];
}

}  // namespace astern::engine
