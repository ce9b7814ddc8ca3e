// Code that is being traced may store one of its fake tensors, in a member or a static. That breaks its promise, and it
// runs as ordinary code from then on. For that to work, the tensors that it has kept must become real.
#pragma once

#include <map>
#include <memory>

#include "dispatch/recorder.h"
#include "engine/tensor_impl.h"

namespace astern::engine {

/// An input of a recorded dataflow, and what it stands for.
struct TraceInput {
  std::weak_ptr<Storage> fake;
  Tensor real = {};  // The real tensor, which starts at the input's first element.
};

/// What is known of a recording.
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

  /// Gives each tensor, and its `grad`, its values. A tensor that lies in an input shares the real input's memory. A
  /// history cannot be rebuilt, so it becomes a node that makes backward throw.
  /// A tensor stays fake if it follows from what was yet to be computed.
  void make_real() const;

 private:
  variable_list tensors_;
  std::map<uint64_t, TraceRecord> traces_;
};

}  // namespace astern::engine
