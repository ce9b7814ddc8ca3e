// A runner is the `Executable` that runs a `Schedule`: it allocates the arenas and the outputs, and launches the
// kernels. It keeps only what a run needs, which is a small part of the schedule.
#pragma once

#include <memory>

#include "compiler/runtime/executable.h"
#include "compiler/runtime/kernel_table.h"

namespace astern::compiler {

/// Adds the schedule's kernels to the table, which must be prepared before the first run. All else that does not change
/// from run to run is worked out now. With `may_replay`, the longest sequence of launches on one GPU is replayed as a
/// launch graph.
std::shared_ptr<const Executable> make_runner(const Schedule& schedule, std::shared_ptr<KernelTable> kernels,
                                              bool may_replay);

/// Makes a runner that is ready to run, with the native back ends and with no launch graph.
std::shared_ptr<const Executable> make_runner(const Schedule& schedule);

}  // namespace astern::compiler
