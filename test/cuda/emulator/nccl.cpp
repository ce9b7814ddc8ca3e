// NCCL's collectives, carried by MPI. Every rank of MPI_COMM_WORLD must join each communicator.
#include <mpi.h>
#include <nccl.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "test/cuda/emulator/handles.h"
#include "test/cuda/emulator/refusal.h"

namespace emulator {
namespace {

struct Communicator {
  static constexpr const char* kName = "NCCL communicator";
  MPI_Comm ranks = MPI_COMM_NULL;
  int size = 0, device = 0;
  std::atomic<int> unfinished = 0;
  std::atomic<bool> is_aborted = false;
};
using Communicators = Handles<ncclComm_t, Communicator>;

struct Element {
  MPI_Datatype type;
  size_t bytes;
};

Element element_of(ncclDataType_t type) {
  switch (type) {
    case ncclUint8: return {MPI_UINT8_T, 1};
    case ncclInt64: return {MPI_INT64_T, 8};
    case ncclFloat32: return {MPI_FLOAT, 4};
    case ncclFloat64: return {MPI_DOUBLE, 8};
    default: misuse("NCCL's type %d is not emulated", type);
  }
}

MPI_Op op_of(ncclRedOp_t op) {
  switch (op) {
    case ncclSum: return MPI_SUM;
    case ncclProd: return MPI_PROD;
    case ncclMax: return MPI_MAX;
    case ncclMin: return MPI_MIN;
    default: misuse("NCCL's reduction %d is not emulated", op);
  }
}

// `exchange` turns a copy of what is sent into what is received. Copies, since MPI may read them on another thread.
using Exchange = std::function<void(std::vector<char>& sent, std::vector<char>& received, MPI_Comm ranks)>;

ncclResult_t run(const char* function, const void* from, void* to, size_t count, ncclDataType_t type, bool gathers,
                 ncclComm_t handle, cudaStream_t stream, const Exchange& exchange) {
  return status_of<ncclResult_t>(function, [&] {
    const std::shared_ptr<Communicator> communicator = Communicators::get(handle);
    const size_t size = element_of(type).bytes, bytes = count * size;
    const DeviceRange source(function, "sendbuff", communicator->device, from, bytes, size);
    const DeviceRange target(function, "recvbuff", communicator->device, to,
                             gathers ? bytes * communicator->size : bytes, size);
    if (source.overlaps(target) && (gathers || from != to)) misuse("%s: the buffers overlap", function);
    ++communicator->unfinished;
    const CUresult status = enqueue(function, stream, [=] {
      if (communicator->is_aborted) return;
      std::vector<char> sent(source.open(), source.open() + bytes), received(target.bytes());
      exchange(sent, received, communicator->ranks);
      std::memcpy(target.open(), received.data(), received.size());
      --communicator->unfinished;
    });
    require(status == CUDA_SUCCESS, ncclUnhandledCudaError, "the stream cannot be used");
  });
}

}  // namespace

extern "C" {

const char* ncclGetErrorString(ncclResult_t status) { return status == ncclSuccess ? "no error" : "an emulated error"; }
const char* ncclGetLastError(ncclComm_t /*handle*/) { return "See the emulator's line above"; }

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  std::memset(id, static_cast<int>(1 + (next_handle += 0x10) / 0x10 % 100), sizeof *id);
  return ncclSuccess;
}

ncclResult_t ncclCommInitRank(ncclComm_t* handle, int size, ncclUniqueId id, int rank) {
  return status_of<ncclResult_t>(__func__, [&] {
    const auto communicator = std::make_shared<Communicator>();
    communicator->device = current_device();
    if (communicator->device < 0) misuse("ncclCommInitRank: no context is current, so NCCL would take device 0");
    require(has_room_for_a_library(), ncclUnhandledCudaError, "the device has no room for the buffers");
    MPI_Comm_split(MPI_COMM_WORLD, id.internal[0], rank, &communicator->ranks);
    MPI_Comm_size(communicator->ranks, &communicator->size);
    if (id.internal[0] == 0 || communicator->size != size) misuse("ncclCommInitRank: the ranks do not share one id");

    std::vector<int> devices(size);
    MPI_Allgather(&communicator->device, 1, MPI_INT, devices.data(), 1, MPI_INT, communicator->ranks);
    std::ranges::sort(devices);
    require(std::ranges::adjacent_find(devices) == devices.end(), ncclInvalidUsage, "two ranks have one GPU");
    *handle = Communicators::add(communicator);
  });
}

ncclResult_t ncclCommDestroy(ncclComm_t handle) {
  if (Communicators::remove(handle)->unfinished != 0) misuse("ncclCommDestroy: it still has work, and might hang");
  return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t handle) {
  Communicators::remove(handle)->is_aborted = true;
  return ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t handle, ncclResult_t* status) {
  Communicators::get(handle);
  *status = ncclSuccess;
  return ncclSuccess;
}

ncclResult_t ncclAllReduce(const void* from, void* to, size_t count, ncclDataType_t type, ncclRedOp_t op,
                           ncclComm_t handle, cudaStream_t stream) {
  return run(__func__, from, to, count, type, false, handle, stream, [=](auto& sent, auto& received, MPI_Comm ranks) {
    MPI_Allreduce(sent.data(), received.data(), static_cast<int>(count), element_of(type).type, op_of(op), ranks);
  });
}

ncclResult_t ncclBroadcast(const void* from, void* to, size_t count, ncclDataType_t type, int root, ncclComm_t handle,
                           cudaStream_t stream) {
  return run(__func__, from, to, count, type, false, handle, stream, [=](auto& sent, auto& received, MPI_Comm ranks) {
    MPI_Bcast(sent.data(), static_cast<int>(sent.size()), MPI_BYTE, root, ranks);
    received = sent;
  });
}

ncclResult_t ncclAllGather(const void* from, void* to, size_t count, ncclDataType_t type, ncclComm_t handle,
                           cudaStream_t stream) {
  return run(__func__, from, to, count, type, true, handle, stream, [](auto& sent, auto& received, MPI_Comm ranks) {
    const auto bytes = static_cast<int>(sent.size());
    MPI_Allgather(sent.data(), bytes, MPI_BYTE, received.data(), bytes, MPI_BYTE, ranks);
  });
}

}  // extern "C"
}  // namespace emulator
