// The interface through which `compile` traces a user's function.
//
// The function runs on the ordinary engine, nodes and backward passes included, but on fake tensors. The function's own
// handles still point at real tensors, so the engine replaces each by its stand-in, a fake that represents it in the
// trace. Nothing real changes.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "astern/engine/generator.h"
#include "astern/engine/node.h"
#include "astern/engine/tracked.h"
#include "core/lock.h"
#include "core/scoped_value.h"
#include "dispatch/recorder.h"

namespace astern::engine {

struct Pass;

/// What a `Tracked` holds.
struct TrackedCell {
  TrackedCell(const char* name, int64_t initial, Tracked::Describe words)
      : what(name), describe(words), value(initial) {}

  /// Such as "a module's training mode (encoder.norm) was on, now off".
  std::string describe_change(int64_t was, int64_t now) const;

  const char* what;
  Tracked::Describe describe;
  std::atomic<int64_t> value;
  std::atomic<bool> is_scoped = false;  // Whether a `Tracked::Scope` has ever set it.
  std::string owner;                    // Under `owner_lock`.
  mutable Lock owner_lock;
};

/// As `Tracked::get` gives it.
int64_t value_of(const std::shared_ptr<TrackedCell>& cell);

/// What a part of the library, such as an optimiser, gives a compiled function afresh on every call.
struct CallInputs {
  // A different key needs a different trace. The key determines the lengths of the lists, and the numbers' types.
  std::vector<int64_t> key;
  variable_list tensors;
  std::vector<Scalar> numbers;
  std::function<void()> undo;  // Takes back what supplying has changed, if the program does not run. May be empty.
};
using CallInputSource = std::function<void(CallInputs&)>;

class FunctionTrace {
 public:
  /// This thread's trace, or null.
  static FunctionTrace* active() { return num_alive.load(std::memory_order_relaxed) == 0 ? nullptr : current(); }

  /// Makes a trace, or none, this thread's until it is destroyed.
  class Scope {
   public:
    [[nodiscard]] explicit Scope(FunctionTrace* trace) : current_(current(), trace) {}

   private:
    ScopedValue<FunctionTrace*> current_;
  };

  /// While one exists, this thread works on real tensors.
  class Pause {
    Scope scope_{nullptr};
    dispatch::Recorder::Pause recorder_;
  };

  /// Returns the stand-in for `real`, on which the function depends from now on. The reference lasts as long as the
  /// trace.
  virtual const Tensor& stand_in_for(const Tensor& real) = 0;
  /// Returns the real tensor behind a stand-in. The function depends on that very tensor from now on.
  virtual Tensor real_tensor_of(const Tensor& stand_in) = 0;

  /// Makes a stand-in's `grad` stand for the real tensor's. If `is_read` is false, the caller replaces the `grad`
  /// without reading it.
  virtual void expose_grad(TensorImpl& stand_in, bool is_read) = 0;

  /// The seed and the offset, as numbers, of what the thread's `RandomSource` has reserved during this trace.
  virtual std::pair<Tensor, Tensor> numbers_of(Generator::Position position) = 0;

  virtual int64_t read(const std::shared_ptr<TrackedCell>& cell) = 0;
  virtual void write(const std::shared_ptr<TrackedCell>& cell, int64_t value) = 0;

  /// Stand-ins for the tensors and for the numbers that `supplier` gives. `supplier` is called on real tensors, now and
  /// on every later call, as long as all the `Tracked` numbers that have been read so far exist.
  virtual std::pair<variable_list, variable_list> supply(CallInputSource supplier) = 0;

  /// Notes that backward needs the tensors with this version counter to be as they were when the node numbered
  /// `since_sequence_nr` was made. Their stand-ins cannot show what an ordinary hook will do to them.
  virtual void expect_unchanged(const std::atomic<int64_t>& counter, uint64_t since_sequence_nr) = 0;

  /// Throws `Untraceable` if a pass from `roots` to `inputs` would need the history that a tensor has outside the
  /// trace.
  virtual void check_pass(ArrayRef<autograd::Edge> roots, ArrayRef<autograd::Edge> inputs) = 0;
  /// Runs a backward pass inside the trace, in place of the thread's `PassRunner`.
  virtual void run(Pass& pass) = 0;

 protected:
  FunctionTrace() { ++num_alive; }
  ~FunctionTrace() { --num_alive; }

 private:
  static FunctionTrace*& current();

  /// Counts the traces of all threads. Every op calls `active()`, and reading this is cheaper than reading a
  /// thread-local.
  static inline std::atomic<int> num_alive = 0;
};

/// Throws `Untraceable` in the trace of a backward pass. It is for actions that only the trace of a whole function can
/// follow.
void refuse_in_backward_trace(std::string_view action);

/// Throws `Untraceable` in the trace of a whole function. It is for actions that only such a trace could meet.
void refuse_in_function_trace(std::string_view action);

}  // namespace astern::engine
