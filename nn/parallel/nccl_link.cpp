#include "nn/parallel/nccl_link.h"

#include <nccl.h>

#include <atomic>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <set>
#include <tuple>
#include <utility>

#include "astern/engine/ops/factories.h"
#include "core/check.h"
#include "core/cuda/driver.h"
#include "core/cuda/low_memory.h"

namespace astern::distributed::nccl {
namespace {

using cuda::driver;

struct Nccl {
  void check(ncclResult_t status, const char* call) const {
    if (status != ncclSuccess)
      fail("NCCL: {} failed: {}. {}", call, ncclGetErrorString(status), ncclGetLastError(nullptr));
  }

  const cuda::Library library{"NCCL", "nccl", NCCL_MAJOR};
  ASTERN_IMPORT(ncclAllGather);
  ASTERN_IMPORT(ncclAllReduce);
  ASTERN_IMPORT(ncclBroadcast);
  ASTERN_IMPORT(ncclCommAbort);
  ASTERN_IMPORT(ncclCommDestroy);
  ASTERN_IMPORT(ncclCommGetAsyncError);
  ASTERN_IMPORT(ncclCommInitRank);
  ASTERN_IMPORT(ncclGetErrorString);
  ASTERN_IMPORT(ncclGetLastError);
  ASTERN_IMPORT(ncclGetUniqueId);
};

const Nccl& nccl() {
  static const Nccl& instance = *new Nccl;
  return instance;
}

ncclDataType_t type_of(Dtype dtype) {
  ASTERN_ASSERT(dtype == kInt64 || dtype == kFloat32 || dtype == kFloat64);
  return dtype == kInt64 ? ncclInt64 : dtype == kFloat32 ? ncclFloat32 : ncclFloat64;
}

ncclRedOp_t op_of(ReduceOp op) {
  ASTERN_ASSERT(op != ReduceOp::kAvg);
  return op == ReduceOp::kSum       ? ncclSum
         : op == ReduceOp::kProduct ? ncclProd
         : op == ReduceOp::kMin     ? ncclMin
                                    : ncclMax;
}

// Set when the process begins to exit. NCCL's own statics may then be gone, so it is not called, and the system frees
// its resources.
std::atomic<bool> is_exiting = false;

// A link shares its connection with its transfers, which may outlast the link.
struct Connection {
  void end(decltype(&::ncclCommAbort) how, const char* call) noexcept {
    if (communicator == nullptr || is_exiting) return;
    cuda::clean_up(gpu, [&] { nccl().check(how(std::exchange(communicator, nullptr)), call); });
  }

  const cuda::Gpu& gpu;
  ncclComm_t communicator = nullptr;
  CUstream stream = nullptr;
};

class Transfer final : public AsyncOperation {
 public:
  Transfer(std::shared_ptr<Connection> connection, Collective collective)
      : connection_(std::move(connection)), collective_(std::move(collective)) {
    ASTERN_CALL(driver(), cuEventCreate, &event_, CU_EVENT_DISABLE_TIMING);
  }
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;

  // The allocator knows nothing of this stream, so the buffers must not go back to it while they are in use.
  ~Transfer() override {
    if (!is_done_) connection_->end(nccl().ncclCommAbort, "ncclCommAbort");
    cuda::clean_up(connection_->gpu, [&] { ASTERN_CALL(driver(), cuEventDestroy, event_); });
  }

  void launch() {
    // Taking a pointer may queue deferred work, which the event has to follow.
    const void* from = collective_.from.data_ptr();
    void* to = collective_.to.data_ptr();
    CUstream stream = connection_->stream;
    ASTERN_CALL(driver(), cuEventRecord, event_, cuda::kStream);
    ASTERN_CALL(driver(), cuStreamWaitEvent, stream, event_, CU_EVENT_WAIT_DEFAULT);
    enqueue(from, to, connection_->communicator, stream);
    ASTERN_CALL(driver(), cuEventRecord, event_, stream);
  }

  bool is_done() override {
    if (is_done_) return true;
    if (connection_->communicator == nullptr) fail("NCCL: the connection has been aborted");
    const cuda::OnGpu on(connection_->gpu);
    ncclResult_t trouble = ncclSuccess;
    ASTERN_CALL(nccl(), ncclCommGetAsyncError, connection_->communicator, &trouble);
    nccl().check(trouble, "a transfer");
    const CUresult status = driver().cuEventQuery(event_);
    if (status != CUDA_ERROR_NOT_READY) driver().check(status, "cuEventQuery");
    is_done_ = status == CUDA_SUCCESS;
    return is_done_;
  }

 private:
  void enqueue(const void* sent, void* received, ncclComm_t communicator, CUstream stream) const {
    const auto& [kind, from, to, op, source] = collective_;
    const auto count = static_cast<size_t>(from.numel()), bytes = count * elementSize(from.scalar_type());
    switch (kind) {
      case Collective::Kind::kAllReduce:
        return ASTERN_CALL(nccl(), ncclAllReduce, sent, received, count, type_of(from.scalar_type()), op_of(op),
                           communicator, stream);
      case Collective::Kind::kBroadcast:
        return ASTERN_CALL(nccl(), ncclBroadcast, sent, received, bytes, ncclUint8, source, communicator, stream);
      case Collective::Kind::kAllGather:
        return ASTERN_CALL(nccl(), ncclAllGather, sent, received, bytes, ncclUint8, communicator, stream);
    }
  }

  std::shared_ptr<Connection> connection_;
  Collective collective_;
  CUevent event_ = nullptr;  // It marks first where the transfer may start, and then where it ends.
  bool is_done_ = false;
};

class StreamLink final : public Link {
 public:
  explicit StreamLink(Device device) : connection_(std::make_shared<Connection>(Connection{cuda::gpu_of(device)})) {
    const cuda::OnGpu on(connection_->gpu);
    cuda::retry_with_empty_cache(
        [&] { ASTERN_CALL(driver(), cuStreamCreate, &connection_->stream, CU_STREAM_NON_BLOCKING); });
  }
  StreamLink(const StreamLink&) = delete;
  StreamLink& operator=(const StreamLink&) = delete;

  ~StreamLink() override {
    abort();
    cuda::clean_up(connection_->gpu, [&] { ASTERN_CALL(driver(), cuStreamDestroy, connection_->stream); });
  }

  // NCCL takes the runtime's current device, which follows the driver's current context.
  void join(const ncclUniqueId& id, int rank, int size) {
    const cuda::OnGpu on(connection_->gpu);
    cuda::empty_cache_if_low(connection_->gpu);
    ASTERN_CALL(nccl(), ncclCommInitRank, &connection_->communicator, size, id, rank);
    std::atexit([] { is_exiting = true; });  // Registered after NCCL's exit handlers, so it runs before them.
  }

  Device device() const override { return connection_->gpu.device; }

  std::shared_ptr<AsyncOperation> begin(const Collective& collective) override {
    if (connection_->communicator == nullptr) fail("NCCL: the connection has been aborted");
    const cuda::OnGpu on(connection_->gpu);
    if (is_first_of_its_kind(collective)) cuda::empty_cache_if_low(connection_->gpu);
    auto transfer = std::make_shared<Transfer>(connection_, collective);
    transfer->launch();
    return transfer;
  }

  void close() noexcept override { connection_->end(nccl().ncclCommDestroy, "ncclCommDestroy"); }
  void abort() noexcept override { connection_->end(nccl().ncclCommAbort, "ncclCommAbort"); }

 private:
  // NCCL loads kernels and sets up buffers when it first needs them, and which it needs depends on the collective's
  // kind, op, dtype and rough size. Memory must be freed beforehand, because a call that finds the GPU full breaks the
  // communicator on every rank, and so cannot be retried.
  bool is_first_of_its_kind(const Collective& collective) {
    const int magnitude = static_cast<int>(std::bit_width(static_cast<uint64_t>(collective.from.numel())));
    return seen_.emplace(collective.kind, collective.op, collective.from.scalar_type(), magnitude).second;
  }

  std::shared_ptr<Connection> connection_;
  std::set<std::tuple<Collective::Kind, ReduceOp, Dtype, int>> seen_;
};

}  // namespace

Tensor make_id(bool is_blank) {
  const Nccl& loaded = nccl();  // Every rank loads NCCL, so that all report the same error if it is missing.
  ncclUniqueId id{};
  if (!is_blank) ASTERN_CALL(loaded, ncclGetUniqueId, &id);
  return from_blob(&id, {sizeof id}, kUInt8).clone();
}

std::unique_ptr<Link> connect(const Tensor& id, int rank, int size, Device device) {
  ncclUniqueId bytes;
  std::memcpy(&bytes, id.data_ptr(), sizeof bytes);
  auto link = std::make_unique<StreamLink>(device);
  link->join(bytes, rank, size);
  return link;
}

}  // namespace astern::distributed::nccl
