// One kernel over a table of pointers: the same small computation on many arrays, for the price of one launch.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "compiler/composite.h"
#include "compiler/memory/plan.h"

namespace astern::compiler {

/// What one argument is in every row.
struct Column {
  enum class Shape : uint8_t { kAbsent, kSingle, kFlat };  // Undefined, one element, or as many as the row is long.

  Shape shape;
  Dtype dtype;
  Device device;
};

/// Immutable.
class TableKernel {
 public:
  /// Traces `body` once for each `key` and `columns`, on one-dimensional arrays, and so it must treat every length
  /// alike. It returns one new array or none. Null if its work is not one loop over a row.
  static std::shared_ptr<const TableKernel> find(IntArrayRef key, ArrayRef<Column> columns, CompositeBody body);

  const std::optional<Column>& result() const { return result_; }

  /// `table` has a row for each of `lengths`, none of which is 0: each column's address, and then the result's. What
  /// one row writes, no other touches.
  void run(IntArrayRef lengths, ArrayRef<void*> table) const;

 private:
  /// Where an access of the nest finds its memory.
  struct Source {
    int32_t column;  // Negative for a constant.
    int64_t offset;  // Of a constant, in bytes.
    bool moves;
    bool is_on_host;  // While the kernel is on a GPU.
  };

  bool build(ArrayRef<Column> columns, CompositeBody body);

  Device device_ = kCPU;
  kernels::LoopNest nest_;
  std::vector<Source> sources_;
  std::vector<int64_t> constants_;
  std::optional<Column> result_;
};

}  // namespace astern::compiler
