#include "test/parallel/ranks.h"

#include <mpi.h>

#include <algorithm>
#include <cstring>
#include <set>

namespace astern::test {
namespace {

// The library makes one call at a time.
std::set<const MPI_Request*>& watched() {
  static auto& requests = *new std::set<const MPI_Request*>;
  return requests;
}

}  // namespace

Ranks::Ranks() {
  if (!dist::is_initialized()) dist::init_process_group({.timeout = std::chrono::minutes(5)});
  rank = dist::get_rank();
  size = dist::get_world_size();
  if (chosen_device().is_cuda()) device = Device(kCUDA, static_cast<DeviceIndex>(dist::get_local_rank()));
}

bool Ranks::agree_on(const Tensor& tensor) {
  const std::vector<Tensor> all = dist::all_gather(tensor.detach().cpu());
  const size_t bytes = tensor.numel() * elementSize(tensor.scalar_type());
  return std::ranges::all_of(all,
                             [&](In other) { return std::memcmp(other.data_ptr(), all[0].data_ptr(), bytes) == 0; });
}

Traffic& traffic() {
  static Traffic counts;
  return counts;
}

}  // namespace astern::test

// MPI's profiling interface: these take the place of its own, which they reach under other names.

int MPI_Iallreduce(const void* from, void* to, int count, MPI_Datatype type, MPI_Op op, MPI_Comm communicator,
                   MPI_Request* request) {
  if (type == MPI_FLOAT || type == MPI_DOUBLE) {
    ++astern::test::traffic().begun;
    astern::test::traffic().bytes += int64_t{count} * (type == MPI_FLOAT ? 4 : 8);
    astern::test::watched().insert(request);
  }
  return PMPI_Iallreduce(from, to, count, type, op, communicator, request);
}

int MPI_Test(MPI_Request* request, int* is_over, MPI_Status* status) {
  const int result = PMPI_Test(request, is_over, status);
  if (*is_over != 0 && astern::test::watched().erase(request) != 0) ++astern::test::traffic().finished;
  return result;
}
