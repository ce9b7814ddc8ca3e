#pragma once

#include <memory>
#include <vector>

#include "compiler/executable.h"
#include "compiler/schedule.h"

namespace astern::compiler {

/// Prepares all their launches on `backend` at once, and works out all else that does not change from run to run. A
/// null schedule gives a null executable.
std::vector<std::shared_ptr<const Executable>> make_runners(ArrayRef<std::shared_ptr<const Schedule>> schedules,
                                                            kernels::Backend& backend);

/// The same for one, on the CPU.
std::shared_ptr<const Executable> make_runner(Schedule schedule);

}  // namespace astern::compiler
