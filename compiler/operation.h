// What a primitive does, apart from its operands. Eager ops and the nodes of a dataflow are described alike, and reach
// a back end through the same two functions, `emit` and `as_library_call`, so they cannot come to disagree.
#pragma once

#include <cstdint>

#include "compiler/kinds.h"
#include "kernels/backend.h"

namespace astern::compiler {

/// The elements at `offset + sum(i[d] * strides[d])` of a flat buffer, for each point `i` of some extents.
struct Region {
  int64_t offset = 0;
  Dims strides = {};

  bool operator==(const Region&) const = default;
};

struct Operation {
  template <class Wanted>
  bool is() const {
    return std::holds_alternative<Wanted>(kind);
  }
  /// Null if the operation is of another kind.
  template <class Wanted>
  const Wanted* as() const {
    return std::get_if<Wanted>(&kind);
  }
  /// Whether the operation is a map of `op`.
  bool applies(Op op) const { return is<kind::Map>() && as<kind::Map>()->op == op; }

  bool is_computed() const { return family_of(kind) != Family::kSource; }
  bool is_library_call() const { return family_of(kind) == Family::kLibraryCall; }
  /// Whether a loop loads this operand at each point. If not, the kernel may read anywhere in the operand's buffer.
  bool loads(size_t operand) const { return !is_library_call() && (!is<kind::Gather>() || operand == 0); }
  bool can_fault() const { return is<kind::Map>() && astern::can_fault(as<kind::Map>()->op, as<kind::Map>()->compute); }
  /// The extents along which the result does not move.
  DimSet reduced() const { return is<kind::Reduce>() ? as<kind::Reduce>()->dims : 0; }
  /// The sizes that an operand's region has. They are the extents, unless this is a library call.
  Dims sizes_of(size_t operand) const;

  bool operator==(const Operation& other) const;

  Kind kind;
  Dtype dtype = kFloat32;  // The result's dtype.
  Dims extents = {};       // The loops' extents, or for a library call the sizes of its result. No extent is 0.
};

int16_t emit_load(kernels::LoopNest& nest, Dtype dtype, int16_t access);
void emit_store(kernels::LoopNest& nest, int16_t value, int16_t access);

/// Appends the operation to `nest`, and returns its value. `args` are the operands that it loads. `access` is the
/// nest's access for the steps of a `Positions`, the source of a gather, or the target of a scatter.
int16_t emit(kernels::LoopNest& nest, const Operation& operation, ArrayRef<int16_t> args, int16_t access);

/// The loop nest that would do a transfer's copy within one device.
kernels::LoopNest as_copy(const Operation& transfer);

/// Describes any library call other than a transfer, given the regions that it reads and writes.
kernels::LibraryCall as_library_call(const Operation& operation, ArrayRef<const Region*> operands,
                                     ArrayRef<const Region*> results);

}  // namespace astern::compiler
