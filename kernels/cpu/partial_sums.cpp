#include "kernels/cpu/partial_sums.h"

#include "kernels/backend.h"

namespace astern::kernels::cpu {

PartialSums::PartialSums(Dtype dtype, int64_t size, int64_t parts, char* result)
    : dtype_(dtype),
      size_(size),
      parts_(parts),
      result_(result),
      scratch_(parts > 1 ? parts * size * elementSize(dtype) : 0) {}

char* PartialSums::part(int64_t index) const {
  return parts_ == 1 ? result_ : static_cast<char*>(scratch_.data()) + index * size_ * elementSize(dtype_);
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
  const auto load = [&](int16_t access) { return nest.add({.kind = kLoad, .dtype = dtype_, .access = access}); };
  const auto apply = [&](Op op, int16_t a, int16_t b) {
    return nest.add({.dtype = dtype_, .op = op, .args = {a, b, -1}});
  };

  const int16_t term = load(open(scratch_.data(), parts_ * size_, {size_, columns, 1}));
  int16_t sum = nest.add({.kind = kReduce, .dtype = dtype_, .args = {term, -1, -1}});
  if (addend.scale != nullptr) sum = apply(Op::kMul, sum, load(open(addend.scale, 1, {0, 0, 0})));
  if (const Matrix& other = addend.matrix; other.data != nullptr) {
    const int64_t span = (other.rows - 1) * other.row_stride + columns;
    sum = apply(Op::kAdd, load(open(other.data, span, {0, other.row_stride, 1})), sum);
  }
  nest.add({.kind = kStore, .dtype = dtype_, .access = open(result_, size_, {0, columns, 1}), .args = {sum, -1, -1}});
  cpu_backend().run(nest, buffers);
}

}  // namespace astern::kernels::cpu
