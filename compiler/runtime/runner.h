#pragma once

#include <memory>
#include <vector>

#include "compiler/runtime/executable.h"
#include "compiler/schedule.h"

namespace astern::compiler {

using Schedules = ArrayRef<std::shared_ptr<const Schedule>>;

/// Prepares all their launches at once, and works out all else that does not change from run to run. What is on the CPU
/// goes to `host_backend`. Each one's longest run of launches on a GPU is replayed as a graph. A null schedule gives a
/// null executable.
std::vector<std::shared_ptr<const Executable>> make_runners(Schedules schedules, kernels::Backend& host_backend);

/// The same for one, natively, and with no graph.
std::shared_ptr<const Executable> make_runner(Schedule schedule);

}  // namespace astern::compiler
