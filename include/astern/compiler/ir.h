// A Graph as plain data, for a back end to walk. docs/back-ends.md lists the kinds of operation.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "astern/core/device.h"
#include "astern/core/dtype.h"

#pragma GCC visibility push(default)
namespace astern::ir {

/// A position in a segment's `values`.
using ValueId = size_t;

/// A flat buffer of `size` elements. It is an input or the result of one operation, and never changes.
struct Value {
  Dtype dtype;
  int64_t size;
  Device device;
};

/// Some of a value's elements, as `as_strided(sizes, strides, offset)` gives them. No stride is negative.
struct View {
  ValueId value;
  std::vector<int64_t> sizes, strides;
  int64_t offset;
};

/// A flag, a number, a dtype, the name of a choice, a list of numbers, or a constant's elements as they lie in memory.
using Attribute = std::variant<bool, int64_t, Dtype, std::string, std::vector<int64_t>, std::vector<std::byte>>;

/// It defines new values, and has no other effect.
struct Operation {
  /// The attribute of that name. Throws `Error` if there is none, and `std::bad_variant_access` if it is no `T`.
  template <class T>
  const T& get(std::string_view name) const {
    return std::get<T>(attribute(name));
  }
  const Attribute& attribute(std::string_view name) const;

  /// Such as "map", "reduce" or "matmul". A later release may add kinds, so leave a segment that has an unknown one to
  /// the native compiler.
  std::string kind;
  std::map<std::string, Attribute, std::less<>> attributes;
  std::vector<View> operands;
  /// Where it writes, in the values that it defines. Unless there is a `base`, each view covers its whole value.
  std::vector<View> results;
  /// Of an "update" or a "scatter": the result starts as a copy of this value.
  std::optional<ValueId> base;
};

/// Code that the trace could not see into. The library calls it, on real tensors, after its segment has run.
struct Call {
  enum class Kind : uint8_t {
    kTensorHook,
    kPreHook,
    kPostHook,
    kPostAccumulateGradHook,
    kBucketHook,
    kNode,  ///< A node that runs eagerly, such as an opaque custom function, or the first of a checkpoint.
  };

  Kind kind;
  /// The one that the hook was registered with, which may be empty, or else the node's. A cached program also serves
  /// passes whose hooks have other names.
  std::string name;
  /// As in the log, such as `tensor hook "clip" of node 3 (AccumulateGrad, fc1.weight)`.
  std::string description;
};

/// Arithmetic, and then perhaps a call. Values do not cross from one segment to another: the library hands them on.
struct Segment {
  std::vector<Value> values;
  std::vector<ValueId> inputs;
  /// Each comes after those whose results it uses. There are none if the segment has nothing to run.
  std::vector<Operation> operations;
  /// What a run gives. One may be an input, or be listed twice.
  std::vector<ValueId> results;
  /// Positions in `inputs`. The last results, one for each of these, become the new contents of those inputs.
  std::vector<size_t> written_inputs;
  std::optional<Call> call;
};

}  // namespace astern::ir
#pragma GCC visibility pop
