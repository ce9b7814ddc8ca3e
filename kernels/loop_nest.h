// The form in which all pointwise, reducing and indexing work reaches a back end, from one eager op to a fused group.
//
// A point is one choice of an index for each loop. An access is a buffer with a stride for each loop, and so names one
// element at each point. An access moves along a loop if its stride there is not 0.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "core/layout.h"
#include "core/primitive.h"

namespace astern::kernels {

/// One instruction of a loop body. It defines a value, which later instructions name by its position.
struct Instruction {
  enum class Kind : uint8_t {
    kLoad,      // The element of `access`.
    kPosition,  // The int64 `sum(index[d] * stride[d])` of `access`, whose buffer is ignored.
    kMap,       // `op` of `args`. Only `kCopy` converts.
    kReduce,    // `args[0]`, combined by `reducer` over all the reduced loops.
    kStore,     // Writes `args[0]` to the element of `access`.
    kGather,    // Loads from `args[0]` (int64) elements past the element of `access`.
    // Writes `args[1]` at the address that `kGather` would read. Of several writes to one place, the last in row-major
    // order stays.
    kScatter,
    // Combines the element at that same address with `args[1]` by `reducer`, in row-major order. A GPU combines many
    // terms for one place in chunks.
    kScatterReduce,
  };

  Kind kind = Kind::kMap;
  Dtype dtype = kFloat32;  // The dtype of the value that is defined, or written.
  Op op = Op::kCopy;
  Reducer reducer = Reducer::kSum;
  int16_t access = -1;
  std::array<int16_t, 3> args = {-1, -1, -1};

  bool operator==(const Instruction&) const = default;
};

constexpr bool is_scatter(const Instruction& instruction) {
  return instruction.kind == Instruction::Kind::kScatter || instruction.kind == Instruction::Kind::kScatterReduce;
}
constexpr bool is_write(const Instruction& instruction) {
  return instruction.kind == Instruction::Kind::kStore || is_scatter(instruction);
}

/// A body that runs at every point of a box of loops. Some loops may be reduced; the others are kept, and one point of
/// the kept loops is a row.
///
/// A value belongs to the row if it is a `kReduce`, or if nothing that it is made from moves along a reduced loop.
/// Any instruction may use a row's value, so reductions can feed each other, as in softmax. A store that does not move
/// along the reduced loops writes a row's value, once. With no points in the reduced loops, sums are 0 and products 1.
///
/// A value of a narrow dtype is only moved: loaded, gathered, converted, chosen by `kWhere`, stored or scattered.
///
/// A store moves along every kept loop that has more than one point, and never writes one place twice. It may write
/// where loads read only if they have its address and strides; then they all see the old contents. A nest with a
/// scatter has no reduced loop and no other write. The back end chooses the order of the loops, which it derives from
/// the nest alone, so that results never depend on the number of threads.
struct LoopNest {
  SmallVector<Instruction, 8> body;
  Dims extents;
  DimSet reduced = 0;
  SmallVector<int64_t, 24> strides;  // In elements, and never negative: a row of `extents.size()` for each access.
  int16_t num_accesses = 0;
  /// Whether two points of a scatter write to one place only if their offsets are equal, and their indices are too
  /// along each loop in which the access moves.
  bool is_separable = false;

  int16_t add_access(IntArrayRef access_strides) {
    strides.append(access_strides);
    return num_accesses++;
  }
  int16_t add(const Instruction& instruction) {
    body.push_back(instruction);
    return static_cast<int16_t>(body.size() - 1);
  }
  IntArrayRef strides_of(int access) const { return {strides.data() + access * extents.size(), extents.size()}; }

  bool operator==(const LoopNest&) const = default;
};

/// Whether none of `loops` is empty.
inline bool has_points(IntArrayRef extents, DimSet loops) {
  for (size_t loop = 0; loop < extents.size(); ++loop) {
    if (contains(loops, loop) && extents[loop] == 0) return false;
  }
  return true;
}

/// Whether every access goes through the two loops as it would through a single one.
inline bool is_one_run(const LoopNest& nest, int outer, int inner) {
  for (int access = 0; access < nest.num_accesses; ++access) {
    const IntArrayRef strides = nest.strides_of(access);
    if (strides[outer] != strides[inner] * nest.extents[inner]) return false;
  }
  return true;
}

/// For each access, whether it moves along a reduced loop.
SmallVector<bool, 32> moves_along_reduced(const LoopNest& nest);

/// For each instruction, the loops along which its value or its address changes. Loops of one point are left out.
std::vector<DimSet> changing_loops(const LoopNest& nest);

/// Throws an `InternalError` unless the nest keeps the rules above.
void validate(const LoopNest& nest);

}  // namespace astern::kernels
