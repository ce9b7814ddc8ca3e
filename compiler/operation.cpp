#include "compiler/operation.h"

#include "compiler/convolution.h"
#include "core/check.h"

namespace astern::compiler {
namespace {

using kernels::Instruction;
using kernels::LoopNest;
using Step = Instruction::Kind;

int16_t convert(LoopNest& nest, int16_t value, Dtype dtype) {
  if (nest.body[value].dtype == dtype) return value;
  return nest.add({.kind = Step::kMap, .dtype = dtype, .op = Op::kCopy, .args = {value, -1, -1}});
}

int16_t emit_map(LoopNest& nest, const Operation& map, ArrayRef<int16_t> args) {
  Instruction step{.kind = Step::kMap, .dtype = result_dtype(map.op, map.compute), .op = map.op};
  for (size_t i = 0; i < args.size(); ++i) {
    const bool is_condition = map.op == Op::kWhere && i == 0;
    step.args[i] = is_condition ? args[i] : convert(nest, args[i], map.compute);
  }
  return convert(nest, map.op == Op::kCopy ? step.args[0] : nest.add(step), map.dtype);
}

kernels::Matmul as_matmul(const Operation& operation, ArrayRef<const Region*> operands) {
  const Region &a = *operands[0], &b = *operands[1];
  const Dims& extents = operation.extents;
  const size_t m = extents.size() - 3;
  const size_t n = m + 1;
  const size_t k = m + 2;
  kernels::Matmul matmul{operation.dtype, IntArrayRef(extents.data(), m), extents[m], extents[n], extents[k], a.strides,
                         b.strides};
  matmul.a_strides.erase_at(n);
  matmul.b_strides[m] = b.strides[k];
  matmul.b_strides.pop_back();
  if (operands.size() > 2) matmul.addend_strides = IntArrayRef(operands[2]->strides).slice(0, k);
  if (operands.size() > 3) matmul.scale_dtype = operation.compute;
  return matmul;
}

kernels::Sort as_sort(const Operation& operation, const Region& elements) {
  const Dims& extents = operation.extents;
  const size_t rank = extents.size() - 2;
  kernels::Sort sort{operation.compute, IntArrayRef(extents.data(), rank),
                     extents[rank + 1], extents[rank],
                     elements.strides,  operation.reversed};
  sort.strides.erase_at(rank);
  return sort;
}

kernels::Scan as_scan(const Operation& operation, ArrayRef<const Region*> operands) {
  return {operation.dtype,
          operation.reducer,
          operation.extents,
          operation.dim,
          operation.reversed,
          operands[0]->strides,
          operands.size() > 1 ? operands[1]->strides : Dims()};
}

}  // namespace

int16_t emit_load(LoopNest& nest, Dtype dtype, int16_t access) {
  return nest.add({.kind = Step::kLoad, .dtype = dtype, .access = access});
}

void emit_store(LoopNest& nest, int16_t value, int16_t access) {
  nest.add({.kind = Step::kStore, .dtype = nest.body[value].dtype, .access = access, .args = {value, -1, -1}});
}

int16_t emit(LoopNest& nest, const Operation& operation, ArrayRef<int16_t> args, int16_t access) {
  const Dtype dtype = operation.dtype;
  switch (operation.kind) {
    case Kind::kMap: return emit_map(nest, operation, args);
    case Kind::kUpdate: return args[0];
    case Kind::kPositions: return nest.add({.kind = Step::kPosition, .dtype = dtype, .access = access});
    case Kind::kGather:
      return nest.add({.kind = Step::kGather, .dtype = dtype, .access = access, .args = {args[0], -1, -1}});
    case Kind::kReduce: {
      const int16_t term = convert(nest, args[0], dtype);
      return nest.add({.kind = Step::kReduce, .dtype = dtype, .reducer = operation.reducer, .args = {term, -1, -1}});
    }
    default: {
      ASTERN_ASSERT(operation.is_scatter());
      const Step step = operation.kind == Kind::kScatter ? Step::kScatter : Step::kScatterAdd;
      return nest.add({.kind = step, .dtype = dtype, .access = access, .args = {args[0], args[1], -1}});
    }
  }
}

LoopNest as_copy(const Operation& transfer) {
  LoopNest nest;
  nest.extents = transfer.extents;
  const int16_t element = emit_load(nest, transfer.dtype, nest.add_access({1}));
  emit_store(nest, element, nest.add_access({1}));
  return nest;
}

kernels::LibraryCall as_library_call(const Operation& operation, ArrayRef<const Region*> operands) {
  if (operation.kind == Kind::kConvolution) return as_convolution(operation, *operands[0], *operands[1]);
  if (operation.kind == Kind::kSort) return as_sort(operation, *operands[0]);
  if (operation.kind == Kind::kScan) return as_scan(operation, operands);
  ASTERN_ASSERT(operation.kind == Kind::kMatmul);
  return as_matmul(operation, operands);
}

}  // namespace astern::compiler
