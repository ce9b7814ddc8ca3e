#pragma once

#include "dispatch/recorder.h"
#include "dispatch/subprogram.h"

namespace astern::dispatch {

/// Records a run of `source` in another trace, and returns fakes for its outputs. The arguments lie in fakes of that
/// trace, except that one with no elements needs no storage.
Storages splice(Recorder& recorder, const compiler::Dataflow& source, ArrayRef<Argument> arguments);

}  // namespace astern::dispatch
