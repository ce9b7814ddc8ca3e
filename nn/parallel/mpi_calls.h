// MPI's start and end, and its requests. One lock covers every call.
#pragma once

#include <mpi.h>

#include <memory>

#include "core/function_ref.h"
#include "nn/parallel/work.h"

namespace astern::distributed::mpi {

/// Starts MPI, unless that has been done. `on_end` is called once, while MPI still works: in `MPI_Finalize`, or else at
/// exit. It must not throw, and may wait for other ranks only if it is told that the end `is_orderly`.
void start(void (*on_end)(bool is_orderly));

/// False before the start, after the end, and in a forked child.
bool is_running();

/// Ranks can no longer be relied on to reach `MPI_Finalize`. So exit skips it, and `mpirun` ends them all.
void give_up();

/// Throws an `Error` unless `function` gives `MPI_SUCCESS`.
void call(const char* name, FunctionRef<int()> function);

/// The same for a non-blocking call. A thread then drives the request, since MPI makes no progress unless it is polled.
/// `buffers` is kept until it is done.
std::shared_ptr<Work> begin(const char* name, FunctionRef<int(MPI_Request*)> function,
                            std::shared_ptr<const void> buffers);

std::shared_ptr<Work> begin(const Collective& collective, MPI_Comm communicator);

}  // namespace astern::distributed::mpi
