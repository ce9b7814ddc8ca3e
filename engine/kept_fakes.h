// Code that is being traced may store one of its fake tensors, in a member or a static. That breaks its promise, and it
// runs as ordinary code from then on. For that to work, the tensors that it has kept must become real.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "dispatch/recorder.h"
#include "engine/tensor_impl.h"

namespace astern::engine {

/// An input of a recorded dataflow, and what it stands for.
struct TraceInput {
  std::weak_ptr<Storage> fake;
  Tensor real = {};                  // The real tensor, which starts at the input's first element.
  std::function<Array()> draw = {};  // Used in place of `real` for the seed or the offset of a random draw.
  bool is_captured = false;          // Whether the code reaches `real` through a handle to which it could assign.
};

/// What is known of the first part that a recorder has recorded.
struct TraceRecord {
  std::shared_ptr<const compiler::Dataflow> dataflow;
  std::map<int32_t, TraceInput> inputs;  // Keyed by the input's value in the dataflow.
};

class KeptFakes {
 public:
  /// `traces` is keyed by `Recorder::trace()`.
  KeptFakes(variable_list tensors, std::map<uint64_t, TraceRecord> traces)
      : tensors_(std::move(tensors)), traces_(std::move(traces)) {}

  const variable_list& tensors() const { return tensors_; }

  /// Replaces the inputs of a trace that was made on predicted ones. `reals` are the true inputs, in the dataflow's
  /// order. If it is empty, only constants can be computed.
  void set_inputs(TensorList reals);

  /// Whether a kept fake looks like the next value of a captured tensor, as after `mean = mean * 0.5 + x`. Running the
  /// code again would then make that step twice.
  bool may_replace_a_capture() const;

  /// Gives each tensor, and its `grad`, its values. A tensor that lies in an input shares the real input's memory. A
  /// history cannot be rebuilt, so it becomes a node that makes backward throw.
  ///
  /// Returns whether the values are what a run of the first recorder's program would leave. They are not if they draw
  /// random numbers, come from a later recorder, or stay fake since they follow from what was yet to be computed.
  bool make_real() const;

 private:
  variable_list tensors_;
  std::map<uint64_t, TraceRecord> traces_;
};

/// Whether backward through the fake would have gone on to some other tensor.
inline bool has_history_to_lose(const TensorImpl& fake) {
  return fake.grad_fn || (fake.is_stand_in && fake.requires_grad);
}

}  // namespace astern::engine
