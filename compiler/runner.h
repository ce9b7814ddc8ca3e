#pragma once

#include <memory>

#include "compiler/executable.h"
#include "compiler/memory/plan.h"

namespace astern::compiler {

/// Prepares each launch on `backend`, and works out all else that does not change from run to run.
std::shared_ptr<const Executable> make_runner(const Dataflow& dataflow, const MemoryPlan& plan,
                                              kernels::Backend& backend);

}  // namespace astern::compiler
