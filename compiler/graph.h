// What stands behind the public Graph and Program.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "astern/compiler/compiler.h"
#include "compiler/executable.h"
#include "compiler/recorder.h"

namespace astern::compiler {

/// A call to code that the trace could not see into. The callee is an input: whoever runs the program supplies it.
struct Call {
  enum class Kind : uint8_t { kHook, kFunction };

  Kind kind;
  std::string label;  // Such as "tensor hook of node 3 (MulBackward0)". It may hold any text.
};

/// Arithmetic, and then perhaps a call.
struct Segment {
  std::shared_ptr<const Dataflow> dataflow;  // Null if there is no arithmetic.
  std::optional<Call> call;
};

struct GraphImpl {
  std::vector<Segment> segments;
};

struct Schedule;

struct ProgramImpl {
  const Executable* executable(size_t segment) const { return executables[segment].get(); }

  std::shared_ptr<const GraphImpl> source;
  // One of each for each segment; null where that has no dataflow.
  std::vector<std::shared_ptr<const Schedule>> schedules;
  std::vector<std::shared_ptr<const Executable>> executables;
};

/// Runs every node as a kernel of its own, with no pass applied: what `verify` checks a program against.
std::shared_ptr<const Executable> compile_unoptimised(const Dataflow& dataflow);

/// Where two recordings first differ, constants included, in words; nothing if they are the same.
std::optional<std::string> difference(const Dataflow& was, const Dataflow& now);

}  // namespace astern::compiler
