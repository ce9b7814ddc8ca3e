// Finds the fake tensors that traced code has kept beyond its trace, and notes what it takes to make them real.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "core/scoped_value.h"
#include "engine/kept_fakes.h"

namespace astern::engine {

/// While a tracker exists, it notes the fake tensors that its thread makes. The static functions act on the thread's
/// innermost tracker, and do nothing if there is none.
class FakeTracker {
 public:
  FakeTracker();

  static void note(const std::shared_ptr<TensorImpl>& fake);
  /// Notes an input of the thread's recorder. An input that stands for an outline or another fake is ignored.
  static void note_input(TraceInput input);
  /// Notes a recorder, for the case that it has no inputs.
  static void note_recorder(const dispatch::Recorder& recorder);

  /// All the fakes that have been made so far, in order.
  ArrayRef<std::weak_ptr<TensorImpl>> made() const { return made_; }

  /// Returns the fakes that the user's code still holds. Call it after the trace has dropped its own handles.
  KeptFakes find_kept() const;

 private:
  std::vector<std::weak_ptr<TensorImpl>> made_;
  std::map<uint64_t, TraceRecord> traces_;
  ScopedValue<FakeTracker*> installed_;
};

}  // namespace astern::engine
