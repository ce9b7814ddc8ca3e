// A launch graph (a CUDA graph) replays many launches for the price of one, but only on the addresses that it was
// captured with. This cache keeps a launch graph for each set of addresses that recurs. The alternative, to own the
// inputs and outputs, would mean copying them all. No run ever touches memory that an earlier run has handed out.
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
    int64_t bytes = 0;                         // 0 if no launch touches the argument.
    bool is_on_host = false;                   // An argument on the host is only read.
    bool is_read = false, is_written = false;  // Whether its contents matter before the run, and after it.
  };
  /// Captures the launches as a graph, with each argument at the given address on the GPU.
  using CaptureFunction = FunctionRef<std::unique_ptr<const kernels::LaunchGraph>(ArrayRef<void*> addresses)>;

  GraphCache(Device device, std::vector<Argument> arguments);

  /// Replays the graph for these addresses, after capturing it if need be. Returns false, having run nothing, if the
  /// addresses are new, another thread is using the cache, or the capture fails or is not yet worth its cost.
  bool try_to_run(ArrayRef<void*> addresses, CaptureFunction capture);

 private:
  struct AddressSet {
    std::vector<void*> addresses;
    std::unique_ptr<const kernels::LaunchGraph> graph = nullptr;
  };

  const kernels::LaunchGraph* find_graph(ArrayRef<void*> addresses, CaptureFunction capture);
  void note_new_addresses(std::vector<void*> addresses);
  void stage_changing_arguments();
  void replay(const kernels::LaunchGraph& graph, ArrayRef<void*> addresses);

  Device device_;
  std::vector<Argument> arguments_;
  std::mutex mutex_;

  // A staged argument is copied to or from a buffer at a fixed address, which the graphs use in its place. All
  // arguments on the host, such as a learning rate, are staged, and go to the GPU in one copy. The few GPU arguments
  // whose address keeps changing, such as a slice of a data set, are staged one by one.
  std::vector<void*> staged_at_;  // Each argument's staging address; null unless it is staged.
  std::vector<char> host_values_;
  memory::Block host_values_on_gpu_;
  std::vector<memory::Block> staging_buffers_;

  std::deque<AddressSet> address_sets_;  // The most recently used set comes first.
  std::pair<bool, bool> tf32_;
  size_t new_sets_in_a_row_ = 0;
  int64_t num_captures_ = 0, num_replays_ = 0;
};

}  // namespace astern::compiler
