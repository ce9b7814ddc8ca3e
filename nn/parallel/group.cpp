#include "nn/parallel/group.h"

#include <algorithm>
#include <array>
#include <thread>

#include "core/check.h"
#include "core/log.h"

namespace astern::distributed {
namespace {

using Clock = std::chrono::steady_clock;
using Message = std::array<int64_t, 2>;  // A communicator's id, and how many collectives the sender has begun on it.
using namespace std::chrono_literals;

constexpr int64_t kFirstCommunicator = 0;
constexpr int kTag = 0;
constexpr std::chrono::milliseconds kGrace = 30s;

// Data moves only while MPI is polled, so a wait spins at first. A long wait means that another rank is busy, so it
// then sleeps.
void pause(Clock::duration waited) { waited < 50ms ? std::this_thread::yield() : std::this_thread::sleep_for(200us); }

void warn(const std::exception& error) { logging::warn_of_use(fmt::format("process group: {}", error.what())); }

}  // namespace

ProcessGroup::ProcessGroup(std::chrono::milliseconds timeout) : timeout_(timeout) {
  mpi::call("MPI_Comm_rank", [&] { return MPI_Comm_rank(MPI_COMM_WORLD, &rank_); });
  mpi::call("MPI_Comm_size", [&] { return MPI_Comm_size(MPI_COMM_WORLD, &size_); });
  notices_ = duplicate(MPI_COMM_WORLD, kFirstCommunicator, "init_process_group");
  first_ = duplicate(MPI_COMM_WORLD, kFirstCommunicator, "init_process_group");

  MPI_Comm machine = MPI_COMM_NULL;
  mpi::call("MPI_Comm_split_type",
            [&] { return MPI_Comm_split_type(first_, MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, &machine); });
  mpi::call("MPI_Comm_rank", [&] { return MPI_Comm_rank(machine, &local_rank_); });
  mpi::call("MPI_Comm_free", [&] { return MPI_Comm_free(&machine); });
}

int64_t ProcessGroup::open_communicator() {
  const std::lock_guard lock(mutex_);
  counts_.emplace(num_opened_, 0);
  return num_opened_++;
}

void ProcessGroup::count(int64_t communicator_id, std::string_view what) {
  const std::lock_guard lock(mutex_);
  if (failure_) fail("{}: the process group has failed earlier: {}", what, *failure_);
  const auto open = counts_.find(communicator_id);
  if (open == counts_.end()) fail("{}: its process group has been destroyed", what);
  ++open->second;
}

void ProcessGroup::close_communicator(int64_t communicator_id) noexcept try {
  if (!mpi::is_running()) return;
  const std::lock_guard lock(mutex_);
  if (counts_.contains(communicator_id)) send_close_notice(communicator_id);
} catch (const std::exception& error) {
  warn(error);
}

void ProcessGroup::wait(AsyncOperation& operation, int64_t communicator_id, std::string_view what) try {
  watch(operation, communicator_id);
} catch (const Error& error) {
  mpi::give_up();
  const std::lock_guard lock(mutex_);
  failure_ = error.what();
  fail("{} on rank {}: {}", what, rank_, *failure_);
}

void ProcessGroup::watch(AsyncOperation& operation, int64_t communicator_id) {
  for (const Clock::time_point start = Clock::now(); !operation.is_done(); pause(Clock::now() - start)) {
    if (std::chrono::duration_cast<std::chrono::milliseconds>(Clock::now() - start) > timeout_) {
      fail(
          "the other ranks have not answered in {:g} s. One has died, hangs, or is waiting in another operation; if it "
          "is only slow, give init_process_group a longer timeout",
          std::chrono::duration<double>(timeout_).count());
    }
    const std::lock_guard lock(mutex_);
    receive_close_notices();
    const auto left = earliest_notices_.find(communicator_id);
    const auto own = counts_.find(communicator_id);
    if (left != earliest_notices_.end() && own != counts_.end() && left->second.count < own->second) {
      departed_rank_ = left->second.rank;
      fail("rank {} has left without taking part. It has thrown, or has run fewer steps", left->second.rank);
    }
  }
}

MPI_Comm ProcessGroup::duplicate(MPI_Comm mpi_comm, int64_t communicator_id, std::string_view what) {
  const auto copy = std::make_shared<MPI_Comm>();  // MPI may write the handle long after this call has timed out.
  const auto launch = [&](MPI_Request* request) { return MPI_Comm_idup(mpi_comm, copy.get(), request); };
  wait(*mpi::begin("MPI_Comm_idup", launch, copy), communicator_id, what);
  mpi::call("MPI_Comm_set_errhandler", [&] { return MPI_Comm_set_errhandler(*copy, MPI_ERRORS_RETURN); });
  return *copy;
}

bool ProcessGroup::has_failed() {
  const std::lock_guard lock(mutex_);
  return failure_.has_value();
}

void ProcessGroup::leave(bool waits) noexcept try {
  const std::lock_guard lock(mutex_);
  while (!counts_.empty()) send_close_notice(counts_.rbegin()->first);

  // Rank 0 may well work on alone, so there is no timeout: a rank that needs this one throws, and leaves too.
  waits &= !failure_;
  const auto is_over = [&] {
    receive_close_notices();
    std::erase_if(sent_, [](const std::shared_ptr<AsyncOperation>& message) { return message->is_done(); });
    return sent_.empty() && (waits ? std::ssize(closed_ranks_) == size_ - 1
                                   : !departed_rank_ || closed_ranks_.contains(*departed_rank_));
  };
  for (const Clock::time_point start = Clock::now(); !is_over(); pause(Clock::now() - start)) {
    if (!waits && Clock::now() - start > (departed_rank_ ? std::min(timeout_, kGrace) : 1s)) break;
  }
  if (!waits) return;
  mpi::call("MPI_Comm_free", [&] { return MPI_Comm_free(&first_); });
  mpi::call("MPI_Comm_free", [&] { return MPI_Comm_free(&notices_); });
} catch (const std::exception& error) {
  warn(error);
}

void ProcessGroup::send_close_notice(int64_t communicator_id) {
  const auto message = std::make_shared<Message>(Message{communicator_id, counts_.extract(communicator_id).mapped()});
  std::erase_if(sent_, [](const std::shared_ptr<AsyncOperation>& earlier) { return earlier->is_done(); });
  for (int other = 0; other < size_; ++other) {
    const auto send = [&](MPI_Request* request) {
      return MPI_Isend(message->data(), 2, MPI_INT64_T, other, kTag, notices_, request);
    };
    if (other != rank_) sent_.push_back(mpi::begin("MPI_Isend", send, message));
  }
}

void ProcessGroup::receive_close_notices() {
  while (notices_ != MPI_COMM_NULL) {
    int has_come = 0;
    MPI_Status status;
    mpi::call("MPI_Iprobe", [&] { return MPI_Iprobe(MPI_ANY_SOURCE, kTag, notices_, &has_come, &status); });
    if (has_come == 0) return;
    Message message{};
    const int sender = status.MPI_SOURCE;
    mpi::call("MPI_Recv", [&] { return MPI_Recv(message.data(), 2, MPI_INT64_T, sender, kTag, notices_, &status); });
    const auto [communicator_id, count] = message;
    if (communicator_id == kFirstCommunicator) closed_ranks_.insert(sender);
    CloseNotice& earliest = earliest_notices_.try_emplace(communicator_id, CloseNotice{count, sender}).first->second;
    if (count < earliest.count) earliest = {count, sender};
  }
}

}  // namespace astern::distributed
