// Starting and finalising MPI, and driving its non-blocking requests. One lock guards every MPI call.
#pragma once

#include <mpi.h>

#include <memory>

#include "core/function_ref.h"
#include "nn/parallel/transport.h"

namespace astern::distributed::mpi {

/// Starts MPI, unless that has been done. `on_end` is called once, while MPI still works: in `MPI_Finalize`, or else at
/// exit. It must not throw, and may wait for other ranks only if `is_orderly` is true.
void start(void (*on_end)(bool is_orderly));

/// Whether MPI can be used. It cannot before `start`, after MPI has ended, or in a forked child.
bool is_running();

/// Records that the ranks can no longer be relied on to reach `MPI_Finalize`. This process then exits without calling
/// it, and `mpirun` ends all the ranks.
void give_up();

/// Calls `function` under the lock, and throws an `Error` unless it returns `MPI_SUCCESS`.
void call(const char* name, FunctionRef<int()> function);

/// Like `call`, for a non-blocking MPI function. A background thread then polls the request, since MPI makes no
/// progress otherwise. `buffers` is kept alive until the request is done.
std::shared_ptr<AsyncOperation> begin(const char* name, FunctionRef<int(MPI_Request*)> function,
                                      std::shared_ptr<const void> buffers);

std::shared_ptr<AsyncOperation> begin(const Collective& collective, MPI_Comm communicator);

}  // namespace astern::distributed::mpi
