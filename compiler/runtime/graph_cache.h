// A GPU replays a recording of many launches for the price of one, but only on the addresses that were recorded. Rather
// than own the inputs and outputs, and copy them all, this keeps a recording for each set of addresses that recurs. So
// no run ever touches memory that an earlier one has handed out.
#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "core/allocator.h"
#include "core/function_ref.h"
#include "kernels/backend.h"

namespace astern::compiler {

class GraphCache {
 public:
  /// One of the pieces of memory that each run is given.
  struct Argument {
    int64_t bytes = 0;                         // None if no launch touches it.
    bool is_on_host = false;                   // Then it is only read.
    bool is_read = false, is_written = false;  // Whether what it holds matters before the run, and after.
  };
  /// Records the launches, with each argument at that address on the GPU.
  using Capture = FunctionRef<std::unique_ptr<const kernels::LaunchGraph>(ArrayRef<void*> addresses)>;

  GraphCache(Device device, std::vector<Argument> arguments);

  /// Does the run, unless the addresses are new, another thread is here, or they cannot be recorded.
  bool try_to_run(ArrayRef<void*> addresses, Capture capture);

 private:
  struct AddressSet {
    std::vector<void*> addresses;
    std::unique_ptr<const kernels::LaunchGraph> graph = nullptr;
  };

  const kernels::LaunchGraph* find_graph(ArrayRef<void*> addresses, Capture capture);
  void note_new(std::vector<void*> addresses);
  void stage_changing_arguments();
  void replay(const kernels::LaunchGraph& graph, ArrayRef<void*> addresses);

  Device device_;
  std::vector<Argument> arguments_;
  std::mutex mutex_;

  // A staged argument has a stand-in at a fixed address, and is copied. Those on the host, such as a learning rate,
  // share one copy. The others are the few whose address keeps changing, such as a slice of a data set.
  std::vector<void*> staged_at_;  // For each argument; null unless it is staged.
  std::vector<char> host_values_;
  memory::Block host_values_on_gpu_;
  std::vector<memory::Block> staging_buffers_;

  std::deque<AddressSet> address_sets_;  // The latest first.
  size_t new_in_a_row_ = 0;
  int64_t num_captures_ = 0, num_replays_ = 0;
};

}  // namespace astern::compiler
