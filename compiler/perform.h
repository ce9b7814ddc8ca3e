// The two things that can become of a primitive call: it runs at once, or it is recorded.
#pragma once

#include "compiler/operation.h"
#include "compiler/recorder.h"

namespace astern::compiler {

/// A region of an array's storage, over an operation's extents.
struct Window {
  const Array* array = nullptr;
  Region region = {};
};

/// No operand may overlap `result`, unless it is the same window.
void run_now(const Operation& operation, ArrayRef<Window> operands, const Window& result);
void record(Recorder& recorder, const Operation& operation, ArrayRef<Window> operands, const Window& result);

/// A fake storage of `size` elements: uninitialised, or else a constant that holds `elements`.
std::shared_ptr<Storage> make_fake(Recorder& recorder, Dtype dtype, int64_t size, Device device,
                                   const void* elements = nullptr);

/// Throws the `Error` for a fake that is used outside its trace.
[[noreturn]] void fail_on_escaped_fake();

}  // namespace astern::compiler
