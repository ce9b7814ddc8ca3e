// What a primitive does, apart from its operands. Eager ops and the nodes of a dataflow are described alike, and reach
// a back end through the same two functions, so they cannot come to disagree.
#pragma once

#include <cstdint>

#include "kernels/backend.h"

namespace astern::compiler {

enum class Kind : uint8_t {
  kInput,
  kConstant,
  kEmpty,
  kPositions,
  kMap,
  kReduce,
  kGather,      // Its operands are the offsets and the source.
  kUpdate,      // A base, with one region replaced by the operand.
  kScatter,     // Into a base. Its operands are the offsets and the values.
  kScatterAdd,  // The same.

  // The rest are library calls.
  kConvolution,  // See compiler/convolution.h.
  kMatmul,       // Its extents are the batch sizes, then m, n and k. After a and b may come an addend and a scale.
  kSort,         // Its extents are the batch sizes, then how many positions are wanted, and of how many.
  kScan,         // Its operands are the elements and perhaps the links.
  kTransfer,     // An unbroken run of elements, from another device.
};

/// The elements at `offset + sum(i[d] * strides[d])` of a flat buffer, for each point `i` of some extents.
struct Region {
  int64_t offset = 0;
  Dims strides = {};

  bool operator==(const Region&) const = default;
};

/// Work that is done at each point of `extents`, none of which is 0.
struct Operation {
  Kind kind = Kind::kMap;
  Dtype dtype = kFloat32;    // Of the result.
  Dtype compute = kFloat32;  // To which a map converts its operands, in which a sort compares, or of a matmul's scale.
  Op op = Op::kCopy;
  Reducer reducer = Reducer::kSum;
  Dims extents = {};
  DimSet reduced = 0;
  Dims steps = {};        // Of `kPositions` or a convolution.
  int8_t dim = 0;         // Along which a scan runs.
  bool reversed = false;  // Of a scan or a sort.

  bool is_scatter() const { return kind == Kind::kScatter || kind == Kind::kScatterAdd; }
  /// Whether it is a call to a library, rather than a loop nest.
  bool is_library_call() const { return kind >= Kind::kConvolution; }
  /// Whether a loop loads this operand at each point. If not, the work finds its own way about the operand's buffer.
  bool loads(size_t operand) const { return !is_library_call() && (kind != Kind::kGather || operand == 0); }
  bool can_fault() const { return kind == Kind::kMap && astern::can_fault(op, compute); }

  bool operator==(const Operation&) const = default;
};

int16_t emit_load(kernels::LoopNest& nest, Dtype dtype, int16_t access);
void emit_store(kernels::LoopNest& nest, int16_t value, int16_t access);

/// Appends the operation to `nest`, and returns its value. `args` are the operands that it loads. `access` is that of
/// its steps, of a gather's source, or of a scatter's target.
int16_t emit(kernels::LoopNest& nest, const Operation& operation, ArrayRef<int16_t> args, int16_t access);

/// What a transfer would be within one device.
kernels::LoopNest as_copy(const Operation& transfer);

/// Any but a transfer. `operands` are the regions that it reads.
kernels::LibraryCall as_library_call(const Operation& operation, ArrayRef<const Region*> operands);

}  // namespace astern::compiler
