// Where a dataflow, which knows only flat storages, meets tensors.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "compiler/runtime/executable.h"
#include "core/layout.h"
#include "dispatch/subprogram.h"
#include "tracing/lifted.h"

namespace astern::tracing {

using dispatch::Storages;

/// Says how to make a dataflow's inputs from lifted tensors, and tensors from its outputs. A boundary serves every list
/// of lifted tensors that has the same signature as the list that it was traced with.
struct Boundary {
  /// A tensor that is left when the dataflow has run.
  struct Result {
    enum class Kind : uint8_t {
      kLifted,    // The result is the lifted tensor `index` itself.
      kInLifted,  // The result lies in the storage of the lifted tensor `index`.
      kInOutput,  // The result lies in the dataflow's output `index`.
      kView,      // The result is a view of the earlier result `index`.
    };

    Kind kind;
    int32_t index;
    Dtype dtype;
    Layout layout;  // Except for `kInOutput`, the offset counts from that of the tensor that `index` names.
    /// The tensor whose version counter this result shares, as a position in the lifted tensors followed by the
    /// results. It is never a later result. If it is this result's own position, the result gets a new counter.
    int32_t counter;
    int64_t version;  // The value at which a new counter starts.
    bool is_inference;

    bool operator==(const Result&) const = default;
  };
  struct Bump {
    int32_t lifted;
    int64_t by;

    bool operator==(const Bump&) const = default;
  };

  /// Returns the dataflow's inputs, which keep their memory alive.
  std::vector<compiler::InputMemory> bind(const LiftedList& lifted, const dispatch::Subprogram& code) const;
  /// The same inputs for a tape. They point into the lifted tensors.
  std::vector<dispatch::Argument> arguments(const LiftedList& lifted) const;
  /// Lets go of the tensors that only the dataflow needs, so that it can free each after its last use.
  void drop_consumed(LiftedList& lifted) const;
  /// Called after the run, to add the run's in-place ops to the version counters of their tensors.
  void bump_versions(const LiftedList& lifted) const;
  /// The tensors that `results` describes.
  variable_list gather(const LiftedList& lifted, const Storages& made) const;
  /// Returns storages with no data, which stand for the outputs of a run that has not happened.
  Storages placeholders() const;

  bool operator==(const Boundary&) const = default;

  std::vector<int32_t> inputs;  // For each input of the dataflow, the lifted tensor at which it starts.
  std::vector<bool> is_kept;    // For each lifted tensor, whether it is needed after the run.
  std::vector<Bump> bumps;
  std::vector<Result> results;
  std::vector<std::pair<int64_t, Device>> outputs;  // The size in bytes, and the device, of each output.
};

}  // namespace astern::tracing
