#include "nn/parallel/mpi_calls.h"

#include <array>
#include <atomic>
#include <condition_variable>
#include <cstdlib>
#include <mutex>
#include <thread>

#include "core/check.h"
#include "core/fork.h"

namespace astern::distributed::mpi {
namespace {

// The polling thread may share a core with the backward pass, so it sleeps between polls.
constexpr std::chrono::microseconds kPollingInterval{250};

void check(const char* name, int status) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  fail("{} failed: {}", name, text.data());
}

struct Request final : AsyncOperation {
  Request(const char* function, std::shared_ptr<const void> memory) : name(function), buffers(std::move(memory)) {}

  bool is_done() override;

  // The caller must hold the lock. Returns whether the request has completed or failed.
  bool poll() {
    if (is_over == 0 && status == MPI_SUCCESS) status = MPI_Test(&handle, &is_over, MPI_STATUS_IGNORE);
    return is_over != 0 || status != MPI_SUCCESS;
  }

  const char* name;
  std::shared_ptr<const void> buffers;
  MPI_Request handle = MPI_REQUEST_NULL;
  int is_over = 0, status = MPI_SUCCESS;
};

struct MpiState {
  std::mutex mutex;
  std::condition_variable has_work;
  std::vector<std::shared_ptr<Request>> pending;
  std::atomic<bool> is_running = false, has_given_up = false;
  bool is_ours = false;
  void (*on_end)(bool) = nullptr;
};

// The state is never destroyed, because MPI may write to the buffers of a request that never ends.
MpiState& state() {
  static MpiState& instance = *new MpiState;
  return instance;
}

std::unique_lock<std::mutex> enter(const char* name) {
  if (is_forked_child()) fail("{}: a forked process cannot use MPI", name);
  std::unique_lock lock(state().mutex);
  if (!state().is_running) fail("{}: MPI has ended", name);
  return lock;
}

void poll_all() {
  std::erase_if(state().pending, [](const std::shared_ptr<Request>& request) { return request->poll(); });
}

bool Request::is_done() {
  const std::unique_lock lock = enter(name);
  poll_all();
  check(name, status);
  return is_over != 0;
}

void drive_requests() {
  for (std::unique_lock lock(state().mutex); state().is_running;) {
    poll_all();
    if (state().pending.empty()) {
      state().has_work.wait(lock);
    } else {
      state().has_work.wait_for(lock, kPollingInterval);
    }
  }
}

void end(bool is_orderly) {
  if (!is_running()) return;
  state().on_end(is_orderly);
  const std::lock_guard lock(state().mutex);
  state().is_running = false;
  state().has_work.notify_one();
}

// `MPI_Finalize` waits for every rank. A rank that fails must not call it, or `mpirun` would never learn of the
// failure.
void end_at_exit(int status, void* /*argument*/) {
  const bool finalizes = is_running() && state().is_ours && status == 0 && !state().has_given_up;
  end(finalizes);
  if (finalizes) MPI_Finalize();
}

// The standard has `MPI_Finalize` delete this attribute before it does anything else.
void watch_for_finalize() {
  const auto on_delete = [](MPI_Comm, int, void*, void*) {
    end(/*is_orderly=*/true);
    return MPI_SUCCESS;
  };
  int key = 0;
  check("MPI_Comm_create_keyval", MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, &key, nullptr));
  check("MPI_Comm_set_attr", MPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr));
}

MPI_Datatype type_of(Dtype dtype) {
  ASTERN_ASSERT(dtype == kInt64 || dtype == kFloat32 || dtype == kFloat64);
  return dtype == kInt64 ? MPI_INT64_T : dtype == kFloat32 ? MPI_FLOAT : MPI_DOUBLE;
}

MPI_Op op_of(ReduceOp op) {
  ASTERN_ASSERT(op != ReduceOp::kAvg);
  return op == ReduceOp::kSum       ? MPI_SUM
         : op == ReduceOp::kProduct ? MPI_PROD
         : op == ReduceOp::kMin     ? MPI_MIN
                                    : MPI_MAX;
}

}  // namespace

void start(void (*on_end)(bool)) {
  if (is_forked_child()) fail("init_process_group: a forked process cannot use MPI");
  if (is_running()) return;
  int has_begun = 0, has_ended = 0, level = 0;
  MPI_Initialized(&has_begun);
  MPI_Finalized(&has_ended);
  if (has_ended != 0) fail("init_process_group: MPI has been finalized, and cannot start again");
  if (has_begun == 0) check("MPI_Init_thread", MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &level));
  check("MPI_Query_thread", MPI_Query_thread(&level));
  state().is_ours = has_begun == 0;
  state().on_end = on_end;
  watch_for_finalize();
  if (on_exit(end_at_exit, nullptr) != 0) fail("init_process_group: there is no room for another exit handler");
  state().is_running = true;
  if (level == MPI_THREAD_MULTIPLE) std::thread(drive_requests).detach();
}

bool is_running() { return state().is_running && !is_forked_child(); }

void give_up() { state().has_given_up = true; }

void call(const char* name, FunctionRef<int()> function) {
  const std::unique_lock lock = enter(name);
  check(name, function());
}

std::shared_ptr<AsyncOperation> begin(const char* name, FunctionRef<int(MPI_Request*)> function,
                                      std::shared_ptr<const void> buffers) {
  auto request = std::make_shared<Request>(name, std::move(buffers));
  const std::unique_lock lock = enter(name);
  state().pending.push_back(request);
  check(name, function(&request->handle));
  poll_all();
  state().has_work.notify_one();
  return request;
}

std::shared_ptr<AsyncOperation> begin(const Collective& collective, MPI_Comm communicator) {
  const void* from = collective.from.data_ptr();
  void* to = collective.to.data_ptr();
  const Dtype dtype = collective.from.scalar_type();
  const auto count = static_cast<int>(collective.from.numel()), bytes = count * static_cast<int>(elementSize(dtype));
  const auto launch = [&](MPI_Request* request) {
    switch (collective.kind) {
      case Collective::Kind::kAllReduce:
        return MPI_Iallreduce(from, to, count, type_of(dtype), op_of(collective.op), communicator, request);
      case Collective::Kind::kBroadcast:
        return MPI_Ibcast(to, bytes, MPI_BYTE, collective.source, communicator, request);
      case Collective::Kind::kAllGather: break;
    }
    return MPI_Iallgather(from, bytes, MPI_BYTE, to, bytes, MPI_BYTE, communicator, request);
  };
  constexpr std::array kNames{"MPI_Iallreduce", "MPI_Ibcast", "MPI_Iallgather"};
  return begin(kNames[static_cast<size_t>(collective.kind)], launch, std::make_shared<Collective>(collective));
}

}  // namespace astern::distributed::mpi
