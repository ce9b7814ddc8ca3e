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
  /// Notes the two inputs that give the position of a draw of `count` random words. The words are reserved only if they
  /// turn out to be needed.
  static void note_draw(const Tensor& seed, const Tensor& offset, const Generator& generator, uint64_t count);
  /// Notes a recorder, for the case that it has no inputs.
  static void note_recorder(const dispatch::Recorder& recorder);

  /// All the fakes that have been made so far, in order.
  ArrayRef<std::weak_ptr<TensorImpl>> made() const { return made_; }

  /// Returns the fakes that the user's code still holds. Call it after the trace has dropped its own handles. `held`
  /// lists each handle that the library keeps, other than as a tensor's base or `grad`.
  KeptFakes find_kept(TensorList held) const;

 private:
  std::vector<std::weak_ptr<TensorImpl>> made_;
  std::map<uint64_t, TraceRecord> traces_;
  ScopedValue<FakeTracker*> installed_;
};

}  // namespace astern::engine
