// One kernel over a table of pointers: the same small computation on many arrays, for the price of one launch.
#pragma once

#include <memory>
#include <vector>

#include "compiler/schedule.h"

namespace astern::compiler {

/// A compiled loop that runs once for each row of a table of addresses. It is immutable.
class RowKernel {
 public:
  /// Null unless the schedule is one loop of `length` points that cannot fault, and needs no temporary.
  static std::shared_ptr<const RowKernel> from(const Schedule& schedule, int64_t length);

  /// Runs the loop once for each of `lengths`, none of which is 0. `table` has a row for each length: the addresses of
  /// the dataflow's inputs, and then of its outputs. No row may touch memory that another row writes.
  void run(IntArrayRef lengths, ArrayRef<void*> table) const;

 private:
  /// Where an access of the nest finds its memory.
  struct Binding {
    int32_t column;  // Negative for a constant.
    int64_t offset;  // For a constant: its offset in `constants_`, in bytes.
    bool moves;
    bool is_on_host;  // Whether the memory is on the host although the kernel runs on a GPU.
  };

  Device device_ = kCPU;
  kernels::LoopNest nest_;
  std::vector<Binding> bindings_;
  std::vector<int64_t> constants_;
};

}  // namespace astern::compiler
