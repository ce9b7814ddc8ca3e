// What the two transports, MPI and NCCL, have in common.
#pragma once

#include <cstdint>

#include "astern/nn/parallel/process_group.h"

namespace astern::distributed {

/// Its tensors are contiguous, on one device, and hold at most `kMostInMessage` for each rank.
struct Collective {
  enum class Kind : uint8_t { kAllReduce, kBroadcast, kAllGather };

  Kind kind;
  Tensor from, to;               // One tensor for a broadcast, and otherwise two that do not overlap.
  ReduceOp op = ReduceOp::kSum;  // Not `kAvg`; on int64, float32 or float64.
  int source = 0;
};

/// MPI counts bytes in an `int`.
inline constexpr int64_t kMostInMessage = int64_t{1} << 27;

/// An operation that has begun. Its tensors stay alive until it is done, even if it is dropped.
class Work {
 public:
  virtual ~Work() = default;

  /// Never waits. Throws if the operation has failed.
  virtual bool is_done() = 0;
};

}  // namespace astern::distributed
