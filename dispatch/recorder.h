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

namespace astern::compiler {
struct Dataflow;
struct Node;
}  // namespace astern::compiler

namespace astern::dispatch {

/// What was recorded between two cuts, and the fake storages that are its inputs and its outputs.
struct Part {
  std::shared_ptr<compiler::Dataflow> dataflow;
  std::vector<std::shared_ptr<Storage>> inputs, outputs;
};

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
  static Recorder* active();

  /// While one exists, this thread has no recorder.
  class Pause {
   public:
    [[nodiscard]] Pause();
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;
    ~Pause();

   private:
    Recorder* paused_;
  };

  /// What this thread records while one exists is a section of its own; see `Node`. It need not be recording.
  class Section {
   public:
    [[nodiscard]] explicit Section(bool is_recomputed);
    Section(const Section&) = delete;
    Section& operator=(const Section&) = delete;
    ~Section();

   private:
    Recorder* recorder_ = active();
    bool was_recomputed_ = false;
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

  /// Ends the recording. Each of `outputs` is a fake storage of this trace and not an input, and is listed once. At run
  /// time each becomes a new storage of the same size, with the contents that the fake has now.
  std::shared_ptr<const compiler::Dataflow> finish(ArrayRef<Storage*> outputs);

  // A recording in several parts, between which other code may read and change what is in memory.

  /// Begins the next part. A fake from an earlier part becomes an input of the new part when it is used.
  void cut();
  /// Makes a fake an output of the part that used it last, unless it is an input there.
  void keep(const std::shared_ptr<Storage>& storage);
  /// Ends a recording that has several parts. It is called in place of `finish`.
  std::vector<Part> finish_parts();

  // The values of the current part, which are named as in its dataflow.

  const compiler::Dataflow& dataflow() const;
  /// The same dataflow, for use after the recorder has gone.
  std::shared_ptr<const compiler::Dataflow> share_dataflow() const;
  int32_t contents_of(const std::shared_ptr<Storage>& storage);
  int32_t add(compiler::Node node);
  /// A new fake storage that holds the value.
  std::shared_ptr<Storage> fake_of(int32_t value);

  struct TraceState;
  TraceState& state() { return *state_; }

 private:
  std::unique_ptr<TraceState> state_;
};

/// Throws `Untraceable(action)` if this thread is recording. `action` completes "it ...".
void refuse_if_recording(std::string_view action);

}  // namespace astern::dispatch
