#pragma once

#include "compiler/memory/plan.h"

namespace astern::compiler {

/// A dataflow after the passes, with its launches and its memory plan.
struct Schedule {
  Dataflow dataflow;
  MemoryPlan plan;
};

Schedule optimise(Dataflow recorded);
/// The same, but lists the dataflow in the log before and after.
Schedule optimise_and_log(Dataflow recorded);

/// Makes every node a launch of its own, as it is in eager code.
Schedule leave_unoptimised(Dataflow recorded);

}  // namespace astern::compiler
