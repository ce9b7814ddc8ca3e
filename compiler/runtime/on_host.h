// How a back end that has only the CPU runs a dataflow that uses GPUs.
#pragma once

#include "compiler/dataflow.h"
#include "compiler/runtime/executable.h"

namespace astern::compiler {

Dataflow moved_to_host(Dataflow dataflow);

/// `on_host` is compiled from `moved_to_host(*dataflow)`. The executable that is returned copies the inputs to the
/// host, runs `on_host`, and copies all results back.
std::shared_ptr<const Executable> with_copies(std::shared_ptr<const Executable> on_host,
                                              std::shared_ptr<const Dataflow> dataflow);

}  // namespace astern::compiler
