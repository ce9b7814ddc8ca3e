// One kernel over a table of pointers: the same small computation on many arrays, for the price of one launch.
#pragma once

#include <memory>
#include <vector>

#include "compiler/schedule.h"

namespace astern::compiler {

/// Immutable.
class RowKernel {
 public:
  /// Null unless the schedule is one loop of `length` points that cannot fault, and needs no temporary.
  static std::shared_ptr<const RowKernel> from(const Schedule& schedule, int64_t length);

  /// Runs that loop once for each of `lengths`, none of which is 0. `table` has a row for each: the addresses of the
  /// dataflow's inputs, and then of its outputs. What one row writes, no other touches.
  void run(IntArrayRef lengths, ArrayRef<void*> table) const;

 private:
  /// Where an access of the nest finds its memory.
  struct Binding {
    int32_t column;  // Negative for a constant.
    int64_t offset;  // Of a constant, in bytes.
    bool moves;
    bool is_on_host;  // While the kernel is on a GPU.
  };

  Device device_ = kCPU;
  kernels::LoopNest nest_;
  std::vector<Binding> bindings_;
  std::vector<int64_t> constants_;
};

}  // namespace astern::compiler
