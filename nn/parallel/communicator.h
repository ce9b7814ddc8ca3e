#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "nn/parallel/group.h"
#include "nn/parallel/nccl_link.h"

namespace astern::distributed {

/// An ordered sequence of collectives, which every rank must begin in the same order. It wraps an MPI communicator and,
/// once a GPU is used, an NCCL one. Collectives on different communicators cannot be mixed up, however they interleave.
/// One thread at a time may use a communicator. `what` names the user's operation, for errors.
class Communicator {
 public:
  /// Makes the group's first communicator, which serves the user's own collectives.
  explicit Communicator(std::shared_ptr<ProcessGroup> group);
  /// Makes a further communicator in the same group. This is a collective on `parent`.
  Communicator(Communicator& parent, std::string_view what);
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  ~Communicator();

  ProcessGroup& group() const { return *group_; }

  /// The device on which a collective's buffers must be, for data on `device`. That is the CPU for data on the CPU, and
  /// otherwise the first GPU that was passed here. The first call with a GPU connects NCCL, and so is a collective.
  Device device_for(Device device, std::string_view what);

  /// Starts an all-reduce. `from` and `to` are one-dimensional, and must not be touched until `finish` has returned.
  void begin_all_reduce(const Tensor& from, const Tensor& to, ReduceOp op, std::string_view what);
  /// Waits for every collective that has begun on this communicator.
  void finish(std::string_view what);

  // The next three collectives block, and also finish any that began earlier. They accept any dtype and layout, and
  // leave their argument unchanged.

  /// For integers and bools, the result is int64.
  Tensor all_reduce(const Tensor& tensor, ReduceOp op, std::string_view what);
  Tensor broadcast(const Tensor& tensor, int source, std::string_view what);
  /// The result stacks the ranks' tensors along a new first dimension.
  Tensor all_gather(const Tensor& tensor, std::string_view what);

 private:
  Tensor flat_copy(const Tensor& tensor, Dtype dtype, std::string_view what);
  void begin(const Collective& collective, std::string_view what);

  std::shared_ptr<ProcessGroup> group_;
  MPI_Comm mpi_comm_;
  int64_t id_;
  std::unique_ptr<nccl::Link> link_;
  std::vector<std::shared_ptr<AsyncOperation>> unfinished_;
};

}  // namespace astern::distributed
