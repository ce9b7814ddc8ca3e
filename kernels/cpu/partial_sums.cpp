#include "kernels/cpu/partial_sums.h"

#include "kernels/backend.h"

namespace astern::kernels::cpu {

PartialSums::PartialSums(Dtype dtype, int64_t size, int64_t parts, char* result)
    : dtype_(dtype),
      size_(size),
      parts_(parts),
      result_(result),
      scratch_(parts > 1 ? parts * size * elementSize(wide(dtype)) : 0) {}

char* PartialSums::part(int64_t index) const {
  return parts_ == 1 ? result_ : static_cast<char*>(scratch_.data()) + index * size_ * elementSize(part_dtype());
}

void PartialSums::finish(int64_t columns, const Addend& addend) const {
  if (parts_ == 1) return;
  using enum Instruction::Kind;
  LoopNest nest;
  nest.extents = {parts_, size_ / columns, columns};
  nest.reduced = 1;
  SmallVector<Buffer, 4> buffers;
  const auto open = [&](const void* data, int64_t size, IntArrayRef strides) {
    buffers.push_back({const_cast<void*>(data), size});
    return nest.add_access(strides);
  };
  const Dtype sum_dtype = part_dtype();
  const auto load = [&](int16_t access, Dtype dtype) {
    return nest.add({.kind = kLoad, .dtype = dtype, .access = access});
  };
  const auto convert = [&](int16_t value, Dtype dtype) {
    return nest.body[value].dtype == dtype ? value : nest.add({.dtype = dtype, .args = {value, -1, -1}});
  };
  const auto apply = [&](Op op, int16_t a, int16_t b) {
    return nest.add({.dtype = sum_dtype, .op = op, .args = {a, b, -1}});
  };

  const int16_t term = load(open(scratch_.data(), parts_ * size_, {size_, columns, 1}), sum_dtype);
  int16_t sum = nest.add({.kind = kReduce, .dtype = sum_dtype, .args = {term, -1, -1}});
  if (addend.scale != nullptr) sum = apply(Op::kMul, sum, load(open(addend.scale, 1, {0, 0, 0}), sum_dtype));
  if (const Matrix& other = addend.matrix; other.data != nullptr) {
    const int64_t span = (other.rows - 1) * other.row_stride + columns;
    sum = apply(Op::kAdd, convert(load(open(other.data, span, {0, other.row_stride, 1}), dtype_), sum_dtype), sum);
  }
  sum = convert(sum, dtype_);
  nest.add({.kind = kStore, .dtype = dtype_, .access = open(result_, size_, {0, columns, 1}), .args = {sum, -1, -1}});
  cpu_backend().run(nest, buffers);
}

}  // namespace astern::kernels::cpu
