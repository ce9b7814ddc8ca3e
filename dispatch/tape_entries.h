// Turns the entries of a closed log back into calls on arrays: on real ones to run it op by op, and on fakes to record
// it.
#pragma once

#include <memory>

#include "dispatch/tape_log.h"

namespace astern::dispatch {

/// Where the elements of a use lie.
struct Place {
  std::shared_ptr<Storage> storage;
  Dtype dtype;
  compiler::Region region;
};
/// Is given each use of an entry in turn, with its position among those.
using Locate = FunctionRef<Place(const TapeLog::Use& use, size_t position)>;

/// For an entry that is a primitive.
void with_regions(const TapeLog& log, const TapeLog::Entry& entry, Locate locate,
                  FunctionRef<void(const compiler::Operation&, ArrayRegions operands, ArrayRegions results)> call);

/// For a subprogram. `call` is given its arguments, and returns its outputs. Those go to their slots in `made`.
void with_arguments(const TapeLog& log, const TapeLog::Entry& entry, Locate locate, Storages& made,
                    FunctionRef<Storages(ArrayRef<Argument>)> call);

/// The log as a dataflow, whose inputs are the log's inputs and then its numbers. Its outputs are the contents of these
/// new slots.
compiler::Dataflow record_log(const TapeLog& log, ArrayRef<int32_t> slots);

}  // namespace astern::dispatch
