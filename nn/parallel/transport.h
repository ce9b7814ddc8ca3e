// What the two transports, MPI and NCCL, have in common.
#pragma once

#include <cstdint>

#include "astern/nn/parallel/process_group.h"

namespace astern::distributed {

/// The arguments of one collective. Its tensors are contiguous and on one device, and hold at most `kMostInMessage`
/// elements for each rank.
struct Collective {
  enum class Kind : uint8_t { kAllReduce, kBroadcast, kAllGather };

  Kind kind;
  Tensor from, to;               // One tensor for a broadcast, and otherwise two that do not overlap.
  ReduceOp op = ReduceOp::kSum;  // Never `kAvg`. An all-reduce takes only int64, float32 or float64.
  int source = 0;
};

/// The most elements in one message. MPI counts a message's bytes in an `int`.
inline constexpr int64_t kMostInMessage = int64_t{1} << 27;

/// A handle to an asynchronous operation. Its tensors stay alive until the operation is done, even if the handle is
/// dropped.
class AsyncOperation {
 public:
  virtual ~AsyncOperation() = default;

  /// Polls the operation without blocking. Throws if it has failed.
  virtual bool is_done() = 0;
};

}  // namespace astern::distributed
