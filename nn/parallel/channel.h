#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "nn/parallel/group.h"
#include "nn/parallel/nccl_link.h"

namespace astern::distributed {

/// A sequence of collectives, which every rank begins in the same order. Those of different channels cannot be mixed
/// up, however they interleave. One thread at a time may use it. `what` names the user's operation, for errors.
class Channel {
 public:
  /// The group's first.
  explicit Channel(std::shared_ptr<Group> group);
  /// Another. Making it is a collective of `parent`.
  Channel(Channel& parent, std::string_view what);
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel();

  Group& group() const { return *group_; }

  /// Where the buffers of a collective must be, for data on `device`: the CPU, or the first GPU that was asked about.
  /// That first question is a collective itself.
  Device device_for(Device device, std::string_view what);

  /// `from` and `to` are flat. They are not to be touched until `finish` has returned.
  void begin_all_reduce(const Tensor& from, const Tensor& to, ReduceOp op, std::string_view what);
  /// Waits for all that has begun.
  void finish(std::string_view what);

  // These leave their argument as it is, take any dtype and layout, and finish all that has begun.

  /// For integers and bools, the result is int64.
  Tensor all_reduce(const Tensor& tensor, ReduceOp op, std::string_view what);
  Tensor broadcast(const Tensor& tensor, int source, std::string_view what);
  /// The ranks lie along a new first dimension.
  Tensor all_gather(const Tensor& tensor, std::string_view what);

 private:
  Tensor flat_copy(const Tensor& tensor, Dtype dtype, std::string_view what);
  void begin(const Collective& collective, std::string_view what);

  std::shared_ptr<Group> group_;
  MPI_Comm communicator_;
  int64_t number_;
  std::unique_ptr<nccl::Link> link_;
  std::vector<std::shared_ptr<Work>> unfinished_;
};

}  // namespace astern::distributed
