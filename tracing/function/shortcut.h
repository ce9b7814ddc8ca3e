// How a frozen function is skipped. One of its ordinary deferred calls is watched. If that was one program, and all
// else that it did can be repeated, a later call checks the premises, binds the program's inputs, runs it, and repeats
// the effects.
//
// The sources are the tensors that may be others on each call: the arguments, and then the `.grad`s that it reads. Any
// other memory that it uses is captured, or is a constant.
#pragma once

#include <any>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "astern/tracing/compile.h"
#include "engine/call_watch.h"
#include "tracing/boundary.h"
#include "tracing/deferred_call.h"

namespace astern::tracing {

/// Immutable, but for its `checks`. It keeps none of the user's tensors alive.
struct Shortcut {
  struct Captured {
    std::weak_ptr<Storage> storage;
    const Storage* address;
    int32_t restructurings;
  };
  struct Grad {
    std::weak_ptr<engine::TensorImpl> owner;
    bool is_read;
    std::optional<int32_t> after;  // If the call replaces it: the boundary's result, or -1 for an undefined tensor.
  };
  /// A source might be a captured tensor too, and then one call cannot show which of the two an op was given. So the
  /// shortcut serves only that very memory, until a call with other memory has done the same.
  struct Pin {
    int32_t source;
    std::weak_ptr<Storage> storage;
    int64_t offset;
    int32_t restructurings;
    int64_t restructurings_of_pinned;  // For when the storage has gone.

    bool holds(const LiftedList& sources) const;
    /// Whether a captured tensor may have left that memory.
    bool is_stale() const;
  };
  struct Input {
    enum class Kind : uint8_t { kSource, kCaptured, kConstant };

    Kind kind;
    int32_t index;
    int64_t offset,
        bytes;  // Both in bytes. The offset counts from a source's first element, or else from the storage's.
    bool is_written;

    bool operator==(const Input&) const = default;
  };
  struct Bump {
    std::weak_ptr<engine::Version> counter;
    int64_t by;
  };

  /// Whether something that it refers to is gone, so that no call can use it again.
  bool has_expired() const;

  cache::Signature key;  // The arguments, and the thread's modes.
  /// Why the function has to run, as it completes "it ...". If so, only `key` and `settings_read` are of use.
  std::string obstacle;
  mutable engine::Checks checks;

  // The premises.
  std::vector<engine::CallWatch::Setting> settings_read;
  std::vector<Captured> captured;  // In the order of their addresses.
  std::vector<Grad> grads;
  std::vector<std::weak_ptr<engine::TensorImpl>> leaves;
  cache::Signature state;  // See `describe_state`.
  std::vector<engine::CallWatch::Supplied> supplies;
  std::vector<Pin> pins;

  // The program and its inputs.
  std::optional<std::weak_ptr<const CompiledTape>> compiled;  // Nothing if the call has no arithmetic.
  uint64_t compiled_hash = 0;
  int64_t widenings = 0;  // The process's count of those, when the call ended.
  std::vector<Input> inputs;
  Storages constants;
  std::vector<dispatch::TapeLog::Number> numbers;
  std::vector<engine::CallWatch::Draw> draws;
  int32_t num_marks = 0;

  // The effects.
  Boundary boundary;  // Only its results and its bumps, which refer to the sources.
  std::vector<Bump> bumps;
  std::vector<engine::CallWatch::Setting> settings_written;
  std::vector<int32_t> results;  // Each is one of the boundary's, or -1.
  detail::Flattened result_numbers;
  std::any result_shape;
};

constexpr const char* kKeepsTensor = "keeps a tensor that it has made. Return that, or copy_ it into one that exists";

/// The layouts of the sources that are `.grad`s, the memory that sources share or expose, and the hooks of the leaves.
cache::Signature describe_state(LiftedList& sources, size_t num_arguments,
                                ArrayRef<std::shared_ptr<engine::TensorImpl>> leaves);

/// How two calls differ, as it completes "the function ...". Neither may have an obstacle, and `was` must have its
/// program.
std::optional<std::string> find_change(const Shortcut& was, const Shortcut& now);

}  // namespace astern::tracing
