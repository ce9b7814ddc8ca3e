// Code that is being traced may store one of its fake tensors, in a member or a static. That breaks its promise, and it
// runs as ordinary code from then on. For that to work, the tensors that it has kept must become real.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "compiler/recorder.h"
#include "core/scoped_value.h"
#include "engine/tensor_impl.h"

namespace astern::engine {

/// While one exists, it watches the fake tensors that its thread makes. The static functions speak to the innermost,
/// and do nothing if there is none.
class Escapes {
 public:
  Escapes();

  static void note(const std::shared_ptr<TensorImpl>& fake);
  /// Gives the real contents of an input of the thread's recorder: an array that starts at its first element. An
  /// outline says nothing.
  static void note_input(Storage& input, const Array& contents);
  /// The same for the two inputs that place a draw of `count` random words. They are reserved only if they are needed.
  static void note_draw(const Tensor& seed, const Tensor& offset, const Generator& generator, uint64_t count);
  /// For a recorder that may have no inputs.
  static void note_recorder(const compiler::Recorder& recorder);

  /// All so far, in order.
  ArrayRef<std::weak_ptr<TensorImpl>> made() const { return made_; }

  /// Once the trace has let go of its own: those that the user still has. `held` lists each handle that the library
  /// keeps, other than as a tensor's base or `grad`.
  variable_list find_kept(TensorList held) const;

  /// Computes them and their `grad`s, and drops their histories. Returns whether they are now what a run of the first
  /// recorder's program would leave. They are not if they draw random numbers, come from a later recorder, or stay fake
  /// since they follow from what was yet to be computed.
  bool make_real(TensorList kept) const;

  /// Where the contents of an input come from.
  struct Source {
    std::function<Array()> get;
    bool is_random;
  };

 private:
  /// What is known of a recorder's first part.
  struct Trace {
    std::shared_ptr<const compiler::Dataflow> dataflow;
    std::map<int32_t, Source> inputs;  // By value.
  };

  static void note_source(Storage& input, Source source);

  std::vector<std::weak_ptr<TensorImpl>> made_;
  std::map<uint64_t, Trace> traces_;
  ScopedValue<Escapes*> installed_;
};

}  // namespace astern::engine
