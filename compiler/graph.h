// The implementations of the public Graph and Program.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "astern/compiler/compiler.h"
#include "compiler/runtime/executable.h"

namespace astern::compiler {

struct Dataflow;
class PackedDataflow;

/// A part of a graph: a dataflow, followed by an optional call to a hook or an opaque node.
struct Segment {
  std::shared_ptr<const PackedDataflow> dataflow;  // Null if there is no arithmetic.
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
  Executables executables;      // One for each segment; null if the segment has no dataflow.
  std::vector<bool> is_native;  // For each segment, whether it has a schedule.
  bool is_on_host = false;      // Whether the work of every device was moved to the host.
  int64_t num_launches = 0;
};

/// Runs the passes on a segment again, since their result would be most of a program's memory. Returns nothing if the
/// segment has no dataflow, or if a user's back end runs it.
std::optional<Schedule> schedule_of(const ProgramImpl& program, size_t segment);

/// `given` has an entry for each segment. The native compiler compiles the segments whose entry is null.
std::shared_ptr<const Program> compile_the_rest(const Graph& graph, Executables given);

/// Runs every node as a kernel of its own, with no pass applied: what `verify` checks a program against.
std::shared_ptr<const Executable> compile_unoptimised(const Dataflow& dataflow);

/// Describes the first difference between two dataflows, constants included. Returns nothing if they are the same.
std::optional<std::string> difference(const Dataflow& was, const Dataflow& now);

}  // namespace astern::compiler
