// What stands behind the public Graph and Program.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "astern/compiler/compiler.h"
#include "compiler/runtime/executable.h"

namespace astern::compiler {

struct Dataflow;

/// Arithmetic, and then perhaps a call.
struct Segment {
  std::shared_ptr<const Dataflow> dataflow;  // Null if there is no arithmetic.
  std::optional<ir::Call> call;
};

struct GraphImpl {
  std::vector<Segment> segments;
};

struct Schedule;

using Executables = std::vector<std::shared_ptr<const Executable>>;

struct ProgramImpl {
  const Executable* executable(size_t segment) const { return executables[segment].get(); }

  std::shared_ptr<const GraphImpl> source;
  Executables executables;                                 // One for each segment; null where that has no dataflow.
  std::vector<std::shared_ptr<const Schedule>> schedules;  // The same, and null too where a user's back end runs it.
};

/// `given` has an entry for each segment. The native compiler takes those that are null.
std::shared_ptr<const Program> compile_the_rest(const Graph& graph, Executables given);

/// Runs every node as a kernel of its own, with no pass applied: what `verify` checks a program against.
std::shared_ptr<const Executable> compile_unoptimised(const Dataflow& dataflow);

/// Where two recordings first differ, constants included, in words; nothing if they are the same.
std::optional<std::string> difference(const Dataflow& was, const Dataflow& now);

}  // namespace astern::compiler
