// The seam through which `compile` traces a user's function.
//
// The function runs on the ordinary engine, nodes and backward passes included, but on fake tensors. Its own handles go
// on pointing at real ones, so the engine looks through each to a stand-in, and nothing real changes.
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
  // Another key means another trace. It fixes the length of the lists, and the numbers' types.
  std::vector<int64_t> key;
  variable_list tensors;
  std::vector<Scalar> numbers;
  std::function<void()> undo;  // Takes back what supplying has changed, if the program does not run. May be empty.
};
using CallInputSource = std::function<void(CallInputs&)>;

class FunctionTrace {
 public:
  /// This thread's, or null.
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

  /// The function depends on this very tensor from now on. The result lasts as long as the trace.
  virtual const Tensor& stand_in_for(const Tensor& real) = 0;
  /// The reverse, with the same consequence.
  virtual Tensor real_tensor_of(const Tensor& stand_in) = 0;

  /// Makes a stand-in's `grad` stand for the real one. Unless it `is_read`, the caller replaces it unseen.
  virtual void expose_grad(TensorImpl& stand_in, bool is_read) = 0;

  /// The seed and the offset, as numbers, of what the thread's `RandomSource` has reserved during this trace.
  virtual std::pair<Tensor, Tensor> numbers_of(Generator::Position position) = 0;

  virtual int64_t read(const std::shared_ptr<TrackedCell>& cell) = 0;
  virtual void write(const std::shared_ptr<TrackedCell>& cell, int64_t value) = 0;

  /// Stand-ins for the tensors and for the numbers that `supplier` gives. It is called on real tensors, now and on
  /// every later call, as long as all the `Tracked` numbers that have been read so far exist.
  virtual std::pair<variable_list, variable_list> supply(CallInputSource supplier) = 0;

  /// Backward needs the tensors that have this version counter as they were when that node was made. Their stand-ins
  /// cannot show what an ordinary hook will do to them.
  virtual void expect_unchanged(const std::atomic<int64_t>& counter, uint64_t since_sequence_nr) = 0;

  /// Throws `Untraceable` if a pass from `roots` to `inputs` would need the history that a tensor has outside.
  virtual void check_pass(ArrayRef<autograd::Edge> roots, ArrayRef<autograd::Edge> inputs) = 0;
  /// In place of the thread's `PassRunner`.
  virtual void run(Pass& pass) = 0;

 protected:
  FunctionTrace() { ++num_alive; }
  ~FunctionTrace() { --num_alive; }

 private:
  static FunctionTrace*& current();

  static inline std::atomic<int> num_alive = 0;  // Every op asks for `active()`, and this is cheaper than the thread's.
};

/// As `refuse_if_recording`, for what only the trace of a whole function can follow.
void refuse_in_backward_trace(std::string_view action);

/// The reverse: for what only such a trace could meet.
void refuse_in_function_trace(std::string_view action);

}  // namespace astern::engine
