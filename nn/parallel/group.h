// Who is in the process group, and how a rank learns that it waits in vain.
//
// Collectives go over numbered channels. A rank that closes one tells the others how many it has begun there. Whoever
// has begun more can then give up at once, rather than at the timeout.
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

/// Thread-safe. `what` names the user's operation, for errors.
class Group {
 public:
  /// Waits for every rank.
  explicit Group(std::chrono::milliseconds timeout);
  Group(const Group&) = delete;
  Group& operator=(const Group&) = delete;

  int rank() const { return rank_; }
  int size() const { return size_; }
  int local_rank() const { return local_rank_; }

  /// Every rank must open its channels in the same order. The first one's communicator is `first()`.
  int64_t open_channel();
  MPI_Comm first() const { return first_; }
  /// Counts a collective that is about to begin. Throws if the group has failed, or has been left.
  void count(int64_t channel, std::string_view what);
  void close_channel(int64_t channel) noexcept;

  /// If this throws, the group has failed.
  void wait(Work& work, int64_t channel, std::string_view what);
  /// A copy of `communicator`. That counts as a collective on `channel`.
  MPI_Comm duplicate(MPI_Comm communicator, int64_t channel, std::string_view what);

  bool has_failed();

  /// Closes every channel. If it `waits`, and the group has not failed, it returns when all ranks have left.
  /// Otherwise it waits only a while for one that has caused the failure, whose own message `mpirun` would cut off.
  void leave(bool waits) noexcept;

 private:
  struct Farewell {
    int64_t count;
    int rank;
  };

  void watch(Work& work, int64_t channel);
  void say_farewell(int64_t channel);
  void hear_farewells();

  std::chrono::milliseconds timeout_;
  int rank_ = 0, size_ = 1, local_rank_ = 0;
  MPI_Comm farewells_ = MPI_COMM_NULL, first_ = MPI_COMM_NULL;

  std::mutex mutex_;  // For all that follows.
  int64_t num_opened_ = 0;
  std::map<int64_t, int64_t> counts_;        // Of the channels that are open.
  std::map<int64_t, Farewell> earliest_;     // By channel, from the rank that began the fewest.
  std::set<int> gone_;                       // Other ranks that have closed the first channel, which they do last.
  std::vector<std::shared_ptr<Work>> sent_;  // Farewells that may still be on their way.
  std::optional<std::string> failure_;
  std::optional<int> deserter_;  // The rank whose leaving was the cause.
};

}  // namespace astern::distributed
