// A runner is the `Executable` that runs a `Schedule`: it allocates the arenas and the outputs, and launches the
// kernels.
#pragma once

#include <memory>
#include <vector>

#include "compiler/runtime/executable.h"
#include "compiler/schedule.h"

namespace astern::compiler {

using Schedules = ArrayRef<std::shared_ptr<const Schedule>>;

/// Makes a runner for each schedule. The kernels of all the schedules are prepared at once, and all else that does not
/// change from run to run is worked out now. Launches on the CPU go to `host_backend`. In each schedule, the longest
/// sequence of launches on one GPU is replayed as a launch graph. A null schedule gives a null executable.
std::vector<std::shared_ptr<const Executable>> make_runners(Schedules schedules, kernels::Backend& host_backend);

/// Makes a runner for one schedule, with the native back ends and with no launch graph.
std::shared_ptr<const Executable> make_runner(Schedule schedule);

}  // namespace astern::compiler
