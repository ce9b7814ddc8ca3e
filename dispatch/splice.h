#pragma once

#include "dispatch/recorder.h"
#include "dispatch/subprogram.h"

namespace astern::dispatch {

/// An input that is only read, and that starts `offset` elements into `whole`. Both arrays are fakes.
struct MovingInput {
  size_t input;
  Array whole, offset;
};

/// Records a run of `source` in another trace, and returns fakes for its outputs. The arguments lie in fakes of that
/// trace, except that one with no elements needs no storage.
Storages splice(Recorder& recorder, const compiler::Dataflow& source, ArrayRef<Argument> arguments,
                ArrayRef<MovingInput> moving);

}  // namespace astern::dispatch
