#pragma once

#include <memory>

#include "compiler/executable.h"
#include "compiler/memory/plan.h"

namespace astern::compiler {

/// A dataflow after the passes, with its kernels and its memory plan.
class Schedule {
 public:
  Schedule(Dataflow recorded, kernels::Backend& backend);

  const Dataflow& dataflow() const { return dataflow_; }
  const MemoryPlan& plan() const { return plan_; }
  const std::shared_ptr<const Executable>& executable() const { return executable_; }

 private:
  Dataflow dataflow_;
  MemoryPlan plan_;
  std::shared_ptr<const Executable> executable_;
};

}  // namespace astern::compiler
