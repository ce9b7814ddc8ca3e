// The membership of the process group, and how a rank learns that a collective can never finish.
//
// Collectives run on communicators, which have the same ids on every rank. A rank that closes a communicator sends the
// others a close notice, with the number of collectives that it has begun there. A rank that has begun more can then
// fail at once, rather than at the timeout.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "nn/parallel/mpi_calls.h"

namespace astern::distributed {

/// All methods are thread-safe. `what` names the user's operation, for errors.
class ProcessGroup {
 public:
  /// Blocks until every rank has joined.
  explicit ProcessGroup(std::chrono::milliseconds timeout);
  ProcessGroup(const ProcessGroup&) = delete;
  ProcessGroup& operator=(const ProcessGroup&) = delete;

  int rank() const { return rank_; }
  int size() const { return size_; }
  int local_rank() const { return local_rank_; }

  /// Registers a new communicator, and returns its id. Every rank must open its communicators in the same order. The
  /// MPI handle of the first is `first()`.
  int64_t open_communicator();
  MPI_Comm first() const { return first_; }
  /// Counts a collective that is about to begin. Throws if the group has failed, or has been left.
  void count(int64_t communicator_id, std::string_view what);
  void close_communicator(int64_t communicator_id) noexcept;

  /// Blocks until `operation` is done. If this throws, the group has failed.
  void wait(AsyncOperation& operation, int64_t communicator_id, std::string_view what);
  /// Duplicates `mpi_comm`. That counts as a collective on the communicator `communicator_id`.
  MPI_Comm duplicate(MPI_Comm mpi_comm, int64_t communicator_id, std::string_view what);

  bool has_failed();

  /// Closes every communicator. If `waits` is true and the group has not failed, it returns when all ranks have left.
  /// Otherwise it waits a limited time for the rank that caused the failure, so that `mpirun` does not cut off that
  /// rank's own error message.
  void leave(bool waits) noexcept;

 private:
  struct CloseNotice {
    int64_t count;
    int rank;
  };

  void watch(AsyncOperation& operation, int64_t communicator_id);
  void send_close_notice(int64_t communicator_id);
  void receive_close_notices();

  std::chrono::milliseconds timeout_;
  int rank_ = 0, size_ = 1, local_rank_ = 0;
  MPI_Comm notices_ = MPI_COMM_NULL, first_ = MPI_COMM_NULL;

  std::mutex mutex_;  // Guards all the members below.
  int64_t num_opened_ = 0;
  std::map<int64_t, int64_t> counts_;                // The number of collectives begun on each open communicator.
  std::map<int64_t, CloseNotice> earliest_notices_;  // For each communicator, the notice with the lowest count.
  std::set<int> closed_ranks_;  // Ranks that have closed the first communicator, which they close last.
  std::vector<std::shared_ptr<AsyncOperation>> sent_;  // Close notices that may still be in transit.
  std::optional<std::string> failure_;
  std::optional<int> departed_rank_;  // The rank that caused the failure by leaving, if one did.
};

}  // namespace astern::distributed
