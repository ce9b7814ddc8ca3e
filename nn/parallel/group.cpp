#include "nn/parallel/group.h"

#include <algorithm>
#include <array>
#include <thread>

#include "core/check.h"
#include "core/log.h"

namespace astern::distributed {
namespace {

using Clock = std::chrono::steady_clock;
using Message = std::array<int64_t, 2>;  // A channel, and how many collectives the sender has begun on it.
using namespace std::chrono_literals;

constexpr int64_t kFirstChannel = 0;
constexpr int kTag = 0;
constexpr std::chrono::milliseconds kGrace = 30s;

// Data moves only while MPI is polled, so a wait spins at first. A long one is for a rank that is busy elsewhere.
void pause(Clock::duration waited) { waited < 50ms ? std::this_thread::yield() : std::this_thread::sleep_for(200us); }

void warn(const std::exception& error) { logging::warn_of_use(fmt::format("process group: {}", error.what())); }

}  // namespace

Group::Group(std::chrono::milliseconds timeout) : timeout_(timeout) {
  mpi::call("MPI_Comm_rank", [&] { return MPI_Comm_rank(MPI_COMM_WORLD, &rank_); });
  mpi::call("MPI_Comm_size", [&] { return MPI_Comm_size(MPI_COMM_WORLD, &size_); });
  farewells_ = duplicate(MPI_COMM_WORLD, kFirstChannel, "init_process_group");
  first_ = duplicate(MPI_COMM_WORLD, kFirstChannel, "init_process_group");

  MPI_Comm machine = MPI_COMM_NULL;
  mpi::call("MPI_Comm_split_type",
            [&] { return MPI_Comm_split_type(first_, MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, &machine); });
  mpi::call("MPI_Comm_rank", [&] { return MPI_Comm_rank(machine, &local_rank_); });
  mpi::call("MPI_Comm_free", [&] { return MPI_Comm_free(&machine); });
}

int64_t Group::open_channel() {
  const std::lock_guard lock(mutex_);
  counts_.emplace(num_opened_, 0);
  return num_opened_++;
}

void Group::count(int64_t channel, std::string_view what) {
  const std::lock_guard lock(mutex_);
  if (failure_) fail("{}: the process group has failed earlier: {}", what, *failure_);
  const auto open = counts_.find(channel);
  if (open == counts_.end()) fail("{}: its process group has been destroyed", what);
  ++open->second;
}

void Group::close_channel(int64_t channel) noexcept try {
  if (!mpi::is_running()) return;
  const std::lock_guard lock(mutex_);
  if (counts_.contains(channel)) say_farewell(channel);
} catch (const std::exception& error) {
  warn(error);
}

void Group::wait(Work& work, int64_t channel, std::string_view what) try {
  watch(work, channel);
} catch (const Error& error) {
  mpi::give_up();
  const std::lock_guard lock(mutex_);
  failure_ = error.what();
  fail("{} on rank {}: {}", what, rank_, *failure_);
}

void Group::watch(Work& work, int64_t channel) {
  for (const Clock::time_point start = Clock::now(); !work.is_done(); pause(Clock::now() - start)) {
    if (std::chrono::duration_cast<std::chrono::milliseconds>(Clock::now() - start) > timeout_) {
      fail(
          "the other ranks have not answered in {:g} s. One has died, hangs, or is waiting in another operation; if it "
          "is only slow, give init_process_group a longer timeout",
          std::chrono::duration<double>(timeout_).count());
    }
    const std::lock_guard lock(mutex_);
    hear_farewells();
    const auto left = earliest_.find(channel);
    const auto own = counts_.find(channel);
    if (left != earliest_.end() && own != counts_.end() && left->second.count < own->second) {
      deserter_ = left->second.rank;
      fail("rank {} has left without taking part. It has thrown, or has run fewer steps", left->second.rank);
    }
  }
}

MPI_Comm Group::duplicate(MPI_Comm communicator, int64_t channel, std::string_view what) {
  const auto copy = std::make_shared<MPI_Comm>();  // MPI may fill it in long after this has given up.
  const auto launch = [&](MPI_Request* request) { return MPI_Comm_idup(communicator, copy.get(), request); };
  wait(*mpi::begin("MPI_Comm_idup", launch, copy), channel, what);
  mpi::call("MPI_Comm_set_errhandler", [&] { return MPI_Comm_set_errhandler(*copy, MPI_ERRORS_RETURN); });
  return *copy;
}

bool Group::has_failed() {
  const std::lock_guard lock(mutex_);
  return failure_.has_value();
}

void Group::leave(bool waits) noexcept try {
  const std::lock_guard lock(mutex_);
  while (!counts_.empty()) say_farewell(counts_.rbegin()->first);

  // Rank 0 may well work on alone, so there is no timeout: a rank that needs this one throws, and leaves too.
  waits &= !failure_;
  const auto is_over = [&] {
    hear_farewells();
    std::erase_if(sent_, [](const std::shared_ptr<Work>& message) { return message->is_done(); });
    return sent_.empty() && (waits ? std::ssize(gone_) == size_ - 1 : !deserter_ || gone_.contains(*deserter_));
  };
  for (const Clock::time_point start = Clock::now(); !is_over(); pause(Clock::now() - start)) {
    if (!waits && Clock::now() - start > (deserter_ ? std::min(timeout_, kGrace) : 1s)) break;
  }
  if (!waits) return;
  mpi::call("MPI_Comm_free", [&] { return MPI_Comm_free(&first_); });
  mpi::call("MPI_Comm_free", [&] { return MPI_Comm_free(&farewells_); });
} catch (const std::exception& error) {
  warn(error);
}

void Group::say_farewell(int64_t channel) {
  const auto message = std::make_shared<Message>(Message{channel, counts_.extract(channel).mapped()});
  std::erase_if(sent_, [](const std::shared_ptr<Work>& earlier) { return earlier->is_done(); });
  for (int other = 0; other < size_; ++other) {
    const auto send = [&](MPI_Request* request) {
      return MPI_Isend(message->data(), 2, MPI_INT64_T, other, kTag, farewells_, request);
    };
    if (other != rank_) sent_.push_back(mpi::begin("MPI_Isend", send, message));
  }
}

void Group::hear_farewells() {
  while (farewells_ != MPI_COMM_NULL) {
    int has_come = 0;
    MPI_Status status;
    mpi::call("MPI_Iprobe", [&] { return MPI_Iprobe(MPI_ANY_SOURCE, kTag, farewells_, &has_come, &status); });
    if (has_come == 0) return;
    Message message{};
    const int sender = status.MPI_SOURCE;
    mpi::call("MPI_Recv", [&] { return MPI_Recv(message.data(), 2, MPI_INT64_T, sender, kTag, farewells_, &status); });
    const auto [channel, count] = message;
    if (channel == kFirstChannel) gone_.insert(sender);
    Farewell& earliest = earliest_.try_emplace(channel, Farewell{count, sender}).first->second;
    if (count < earliest.count) earliest = {count, sender};
  }
}

}  // namespace astern::distributed
