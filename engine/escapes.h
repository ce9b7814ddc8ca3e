// Finds the fake tensors that traced code has kept beyond its trace, and notes what it takes to make them real.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "core/scoped_value.h"
#include "engine/kept_fakes.h"

namespace astern::engine {

/// While one exists, it watches the fake tensors that its thread makes. The static functions speak to the innermost,
/// and do nothing if there is none.
class Escapes {
 public:
  Escapes();

  static void note(const std::shared_ptr<TensorImpl>& fake);
  /// An input of the thread's recorder. One that stands for an outline or another fake is ignored.
  static void note_input(TraceInput input);
  /// The two inputs that place a draw of `count` random words. They are reserved only if they are needed.
  static void note_draw(const Tensor& seed, const Tensor& offset, const Generator& generator, uint64_t count);
  /// For a recorder that may have no inputs.
  static void note_recorder(const dispatch::Recorder& recorder);

  /// All so far, in order.
  ArrayRef<std::weak_ptr<TensorImpl>> made() const { return made_; }

  /// Once the trace has let go of its own: those that the user still has. `held` lists each handle that the library
  /// keeps, other than as a tensor's base or `grad`.
  KeptFakes find_kept(TensorList held) const;

 private:
  std::vector<std::weak_ptr<TensorImpl>> made_;
  std::map<uint64_t, TraceRecord> traces_;
  ScopedValue<Escapes*> installed_;
};

}  // namespace astern::engine
