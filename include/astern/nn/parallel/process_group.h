// The processes that `mpirun` has started, and what they can do together.
#pragma once

#include <chrono>
#include <cstdint>
#include <vector>

#include "astern/engine/tensor.h"

#pragma GCC visibility push(default)
namespace astern::distributed {

/// For `init_process_group`.
struct ProcessGroupOptions {
  /// How long a rank waits for the others in one operation. It must cover whatever one rank does alone, such as saving.
  std::chrono::milliseconds timeout = std::chrono::minutes(10);
};

/// Joins all of `MPI_COMM_WORLD` into the process group. Every rank must call it, before anything else here.
///
/// It starts MPI, and ends that at exit, unless the program has started MPI itself. The program's own messages are
/// never disturbed. Communication goes on in the background only under `MPI_THREAD_MULTIPLE`.
void init_process_group(const ProcessGroupOptions& options = {});

/// Leaves the group, and waits until all have. Exit and `MPI_Finalize` do so too. It does nothing if there is no group.
void destroy_process_group();

/// Whether this process is in a group: after `init_process_group`, and before `destroy_process_group`.
bool is_initialized();
/// From 0 to `get_world_size() - 1`.
int get_rank();
/// How many processes the group has.
int get_world_size();
/// The same among the ranks of this machine, and so the index of a GPU to use.
int get_local_rank();

/// `kAvg` needs a floating dtype. Whether `kMin` and `kMax` keep a NaN is up to MPI or NCCL.
enum class ReduceOp : uint8_t { kSum, kAvg, kProduct, kMin, kMax };

// Every rank must make the same calls below, in the same order, on tensors of the same shape, dtype and kind of device.
// Otherwise all throw, and the group stays usable. Each call waits for its result, and changes nothing if it throws.
//
// They throw when a rank has left, or after the timeout. The group has then failed, and so does every later call.
//
// They are not differentiable, and so refuse a tensor that requires grad while grad mode is on. One cuts the
// program of a compiled function.

/// Replaces `tensor` with the reduction of every rank's.
void all_reduce(const Tensor& tensor, ReduceOp op = ReduceOp::kSum);
/// Replaces `tensor` with that of the rank `source`.
void broadcast(const Tensor& tensor, int source = 0);
/// Every rank's tensor, by rank.
std::vector<Tensor> all_gather(const Tensor& tensor);
/// Returns once every rank has called it.
void barrier();

}  // namespace astern::distributed
#pragma GCC visibility pop
