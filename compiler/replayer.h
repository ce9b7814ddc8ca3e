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

class Replayer {
 public:
  /// One of the pieces of memory that each run is given.
  struct Place {
    int64_t bytes = 0;                         // None if no launch touches it.
    bool is_on_host = false;                   // Then it is only read.
    bool is_read = false, is_written = false;  // Whether what it holds matters before the run, and after.
  };
  /// Records the launches, with each place at that address on the GPU.
  using Record = FunctionRef<std::unique_ptr<const kernels::Recording>(ArrayRef<void*> addresses)>;

  Replayer(Device device, std::vector<Place> places);

  /// Does the run, unless the addresses are new, another thread is here, or they cannot be recorded.
  bool try_to_run(ArrayRef<void*> addresses, Record record);

 private:
  struct Sighting {
    std::vector<void*> addresses;
    std::unique_ptr<const kernels::Recording> recording = nullptr;
  };

  const kernels::Recording* find_recording(ArrayRef<void*> addresses, Record record);
  void note_new(std::vector<void*> addresses);
  void stage_wanderers();
  void replay(const kernels::Recording& recording, ArrayRef<void*> addresses);

  Device device_;
  std::vector<Place> places_;
  std::mutex mutex_;

  // A staged place has a stand-in at a fixed address, and is copied. Those on the host, such as a learning rate, share
  // one copy. The others are the few whose address keeps changing, such as a slice of a data set.
  std::vector<void*> stand_ins_;  // For each place; null unless it is staged.
  std::vector<char> host_values_;
  memory::Block host_values_on_gpu_;
  std::vector<memory::Block> wanderers_;

  std::deque<Sighting> sightings_;  // The latest first.
  size_t new_in_a_row_ = 0;
  int64_t num_recordings_ = 0, num_replays_ = 0;
};

}  // namespace astern::compiler
