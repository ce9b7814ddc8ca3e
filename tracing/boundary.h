// Where a dataflow, which knows only flat storages, meets tensors.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "compiler/runtime/executable.h"
#include "core/layout.h"
#include "tracing/lifted.h"

namespace astern::tracing {

using Storages = std::vector<std::shared_ptr<Storage>>;

/// It serves every list of lifted tensors that has the signature of the one it was traced with.
struct Boundary {
  /// A tensor that is left when the dataflow has run.
  struct Result {
    enum class Source : uint8_t {
      kLifted,    // It is that lifted tensor.
      kInLifted,  // It lies in that one's storage,
      kInOutput,  // or in that output.
      kView,      // It is a view of that earlier result.
    };

    Source source;
    int32_t index;
    Dtype dtype;
    Layout layout;  // Except in an output, the offset counts from the source's.
    /// Whose version counter it has. This counts through the lifted tensors and on through the results, up to itself.
    int32_t counter;
    int64_t version;  // If the counter is its own.
    bool is_inference;

    bool operator==(const Result&) const = default;
  };
  struct Bump {
    int32_t lifted;
    int64_t by;

    bool operator==(const Bump&) const = default;
  };

  /// The dataflow's inputs. They keep their memory alive.
  std::vector<compiler::Input> bind(const LiftedList& lifted) const;
  /// Lets go of the tensors that only the dataflow needs, so that it can free each after its last use.
  void drop_consumed(LiftedList& lifted) const;
  /// After the run: counts its in-place ops in their tensors' versions.
  void bump_versions(const LiftedList& lifted) const;
  /// The tensors that `results` describes.
  variable_list gather(const LiftedList& lifted, const Storages& made) const;
  /// Stands for the outputs of a run that has not happened. They have no data.
  Storages placeholders() const;

  bool operator==(const Boundary&) const = default;

  std::vector<int32_t> inputs;  // For each of the dataflow's, the lifted tensor at which it starts.
  std::vector<bool> is_kept;    // For each lifted tensor, whether it is needed after the run.
  std::vector<Bump> bumps;
  std::vector<Result> results;
  std::vector<std::pair<int64_t, Device>> outputs;  // Their bytes.
};

}  // namespace astern::tracing
