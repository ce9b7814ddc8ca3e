// Tracing at the level of arrays. A fake array has a dtype, a layout and a device, but no data: its storage holds a
// placeholder, which names a value of the dataflow that is being recorded. A refusal is the reason why some code cannot
// be traced.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/array.h"
#include "core/scoped_value.h"

namespace astern::compiler {
struct Dataflow;
struct Node;
}  // namespace astern::compiler

namespace astern::dispatch {

/// While one exists, the `prim::` calls on its thread touch no data. They take and give fake arrays, and are recorded.
/// A real array other than a number makes them throw `Untraceable`; a fake of another trace, `Error`. Recorders do not
/// nest.
class Recorder {
 public:
  Recorder();
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder();

  /// This thread's, or null.
  static Recorder* active() { return current_; }

  /// While one exists, this thread has no recorder.
  class Pause {
    ScopedValue<Recorder*> installed_{current_, nullptr};
  };

  /// The next input: a fake storage of `size` elements. Inputs that are written must overlap no other at run time.
  std::shared_ptr<Storage> input(Dtype dtype, int64_t size, Device device);

  /// From now on, writing to this fake storage throws `Untraceable`.
  void forbid_writes(Storage& storage);

  /// The number that identifies this trace in the placeholders of its fakes.
  uint64_t trace() const;
  /// Whether the storage is a fake of this trace.
  bool owns(Storage& storage) const;

  /// Remembers why the code that is running cannot be traced, unless there is a reason already. Each `Untraceable` is
  /// noted here before it is thrown, so that code which catches it cannot hide it.
  void note_refusal(std::string_view action);
  /// Returns the reason that `note_refusal` remembered, and forgets it.
  std::optional<std::string> take_refusal();

  /// Whether this input has been written to.
  bool was_written(int input) const;

  /// What is recorded from now on is a new section; see `Node`.
  void begin_section();

  /// Ends the recording. Each of `outputs` is a fake storage of this trace and not an input. At run time each becomes a
  /// new storage of the same size, with the contents that the fake has now.
  std::shared_ptr<compiler::Dataflow> finish(ArrayRef<Storage*> outputs);

  /// What has been recorded so far. A fake's placeholder names one of its values.
  const compiler::Dataflow& dataflow() const;
  /// The same dataflow, for use after the recorder has gone.
  std::shared_ptr<const compiler::Dataflow> share_dataflow() const;
  int32_t add(compiler::Node node);
  /// Makes room for so many more nodes, so that a large dataflow is not moved while it grows.
  void reserve(size_t count);

  struct TraceState;
  TraceState& state() { return *state_; }

 private:
  static inline constinit thread_local Recorder* current_ = nullptr;

  std::unique_ptr<TraceState> state_;
};

/// Throws `Untraceable(action)` if this thread is recording. `action` completes "it ...".
void refuse_if_recording(std::string_view action);

/// The same for an action that no program could repeat. A frozen function that does it is not skipped on later calls.
void forbid_repeating(std::string_view action);

}  // namespace astern::dispatch
