// The pure graph that a trace records and the passes rewrite.
//
// A node runs over its extents, and each combination of indices within them is a point. A region says which element of
// a flat buffer each point touches. The results of a dataflow are its outputs and the values that it writes back to its
// inputs.
#pragma once

#include <cstdint>
#include <vector>

#include "compiler/operation.h"

namespace astern::compiler {

/// A value is a flat buffer that never changes. It is named by the position of the node that defines it.
using Value = int32_t;
inline constexpr Value kNoValue = -1;

/// What a node reads: a region of a value, with the sizes that `Operation::sizes_of` gives.
struct Operand {
  Value value = kNoValue;
  Region region = {};

  bool operator==(const Operand&) const = default;
};

/// An operation with its operands. It defines one value.
struct Node : Operation {
  int64_t size = 0;  // The number of elements in the node's value.
  /// Where each point's result lies in the node's value. The region fills the value, unless the node has a base.
  Region result = {};
  std::vector<Operand> operands = {};
  Value base = kNoValue;  // The value of which an update or a scatter gives a changed copy.
  /// How many times the trace had switched between forward and backward before this node. Nodes of
  /// different sections are never merged as common subexpressions, and fuse only after the nodes within each section
  /// have fused.
  int32_t section = 0;
  /// The device of the node's value and of every value that the node uses. There are two exceptions: the operand of a
  /// transfer, and a single element on the CPU that a GPU kernel loads.
  Device device = kCPU;

  bool has_base() const { return base != kNoValue; }
  /// What a matmul adds its product to, or null.
  const Operand* addend() const { return is<kind::Matmul>() && operands.size() > 2 ? &operands[2] : nullptr; }
  /// The extents, or just the size if the node computes nothing.
  IntArrayRef shape() const { return is_computed() ? IntArrayRef(extents) : IntArrayRef(size); }
  int64_t size_in_bytes() const { return size * static_cast<int64_t>(elementSize(dtype)); }
  /// Whether the node is a loop that can share a kernel with others.
  bool is_fusible() const { return family_of(kind) == Family::kLoop && !is<kind::Scatter>(); }
  /// Whether the node can compute its operands in its own kernel. A scatter can, though it shares that with nothing
  /// else.
  bool takes_producers() const { return is_fusible() || (is<kind::Scatter>() && device.is_cpu()); }
  /// Makes the node a row-major map over these extents. The regions of its operands are left to the caller.
  void set_extents(Dims sizes);

  /// Calls `visit` with a reference to each value that the node uses, the base included.
  template <class Self, class Visit>
  static void for_each_use(Self& node, const Visit& visit) {
    for (auto& operand : node.operands) visit(operand.value);
    if (node.has_base()) visit(node.base);
  }

  bool operator==(const Node&) const = default;
};

size_t hash_of(const Node& node);

/// The contents that an input has at the end of a run.
struct WriteBack {
  int32_t input;
  Value value;

  bool operator==(const WriteBack&) const = default;
};

struct Dataflow {
  std::vector<Node> nodes;  // Each node comes after the nodes that it uses.
  std::vector<Value> inputs;
  std::vector<Value> outputs;
  std::vector<WriteBack> write_backs;

  Value size() const { return static_cast<Value>(nodes.size()); }
  Value add(Node node);

  /// For each value, whether it is an output or is written back.
  std::vector<bool> results() const;
  /// For each value, how many times it is used as an operand, a base or a result.
  std::vector<int> count_uses() const;
  /// The nodes from which `wanted` follow, in ascending order.
  std::vector<Value> ancestors(ArrayRef<Value> wanted) const;
  /// Keeps only the nodes in `order`, in that order.
  void rearrange(const std::vector<Value>& order);

  template <class Visit>
  void for_each_result(const Visit& visit) {
    for (WriteBack& write_back : write_backs) visit(write_back.value);
    for (Value& output : outputs) visit(output);
  }
};

/// Whether a run has anything to do.
bool has_effect(const Dataflow& dataflow);
/// Whether a run can throw because of the values that it meets, such as an index out of range.
bool can_fault(const Dataflow& dataflow);

/// A node that copies all of `value`.
Node copy_of(const Dataflow& dataflow, Value value);

int64_t num_points(IntArrayRef extents);
/// The strides of a row-major buffer.
Dims row_major(IntArrayRef extents);

}  // namespace astern::compiler
