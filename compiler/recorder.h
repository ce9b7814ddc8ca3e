#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "core/array.h"

namespace astern::compiler {

/// A pure dataflow graph from input storages to output storages, and new contents for the inputs that were written.
struct Dataflow;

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

  /// The next input: a fake storage of `size` elements. Inputs that are written must overlap no other at run time.
  std::shared_ptr<Storage> input(Dtype dtype, int64_t size);

  /// From now on, writing to this fake storage throws `Untraceable`.
  void forbid_writes(Storage& storage);

  /// Whether the storage is a fake of this trace.
  bool owns(Storage& storage) const;

  /// Remembers why the code that is running cannot be traced, unless there is a reason already. Each `Untraceable` is
  /// noted here before it is thrown, so that code which catches it cannot hide it.
  void note_refusal(std::string_view action);
  /// Returns that reason, and forgets it.
  std::optional<std::string> take_refusal();

  /// Whether this input has been written to.
  bool was_written(int input) const;

  /// Ends the recording. Each of `outputs` is a fake storage of this trace and not an input, and is listed once. At run
  /// time each becomes a new storage of the same size, with the contents that the fake has now.
  std::shared_ptr<const Dataflow> finish(ArrayRef<Storage*> outputs);

  struct State;
  State& state() { return *state_; }

 private:
  std::unique_ptr<State> state_;
};

/// Throws `Untraceable(action)` if this thread is recording. `action` completes "it ...".
void refuse_if_recording(std::string_view action);

}  // namespace astern::compiler
