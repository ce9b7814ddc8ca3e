// What becomes of a primitive call in the end, whether or not it was deferred first: it is run, or it is recorded.
#pragma once

#include "compiler/operation.h"
#include "dispatch/recorder.h"

namespace astern::dispatch {

/// A region of an array's storage. Its sizes are those that the operation has for that operand or result.
struct ArrayRegion {
  const Array* array = nullptr;
  compiler::Region region = {};
};
using ArrayRegions = ArrayRef<ArrayRegion>;

/// Only a library call has several results. No operand may overlap a result, unless it is the very same region.
/// `run_now` takes no notice of what is pending.
void run_now(const compiler::Operation& operation, ArrayRegions operands, ArrayRegions results);
void record(Recorder& recorder, const compiler::Operation& operation, ArrayRegions operands, ArrayRegions results);

/// A fake storage of `size` elements: uninitialised, or else a constant that holds `elements`.
std::shared_ptr<Storage> make_fake(Recorder& recorder, Dtype dtype, int64_t size, Device device,
                                   const void* elements = nullptr);

/// Throws the `Error` for a fake that is used outside its trace.
[[noreturn]] void fail_on_escaped_fake();

}  // namespace astern::dispatch
