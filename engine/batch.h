// Many calls of `fused` at the price of a few launches: what foreach ops and optimisers are made of.
#pragma once

#include <cstdint>
#include <memory_resource>
#include <vector>

#include "dispatch/composite.h"
#include "engine/fused.h"

namespace astern::engine {

/// Collects calls, and runs them as if one by one, in order. Those with the same body, attributes and dtypes share one
/// launch if their tensors are dense and laid out alike, 0-dim ones apart.
class Batch {
 public:
  explicit Batch(size_t expected_calls = 0);

  /// Adds a call, with the arguments that `fused` takes. The body works element by element, may end in a reduction over
  /// all elements, and must not depend on shapes. It returns one Tensor, or nothing. Tensors are borrowed until `run`
  /// returns.
  ///
  /// Returns whether the call can share a launch. If it can, its shapes are known to fit.
  template <class Body, class... Added>
  bool add(Body /*body*/, const Added&... needs) {
    Needs list;
    (list.add(needs), ...);
    return add_call(fused_body<Body, Added...>, list);
  }

  bool add_call(FusedBody body, const Needs& needs);

  /// Runs the calls, and returns the result of each, or an empty list if the bodies return nothing. A tensor that may
  /// not be written, and dtypes that a shared launch's body refuses, are reported before anything has changed.
  variable_list run();

 private:
  struct CallGroup {
    FusedBody body;
    SmallVector<int64_t, 8> attributes;
    SmallVector<int64_t, 8> kinds;  // The kind of each operand; empty if each call runs alone.
    size_t num_operands;
    std::vector<uint32_t> calls = {};
    dispatch::BatchedComposite composite = {};
  };
  struct Call {
    uint32_t group, first_operand;
    const Array* model;  // The first operand that has dimensions.
    int64_t length;      // The number of elements in `model` if it is dense, and otherwise 0.
  };

  ArrayRef<Needs::Operand> operands_of(const Call& call) const;
  Needs needs_of(const Call& call) const;
  void check_written(bool records_graph) const;
  bool has_overlap() const;
  template <class Find>
  void with_composite_key(const CallGroup& group, const Find& find) const;
  static Layout result_layout(const Call& call, const dispatch::Column& result);
  void defer(const CallGroup& group, variable_list& results) const;
  void find_kernel(CallGroup& group) const;
  void launch(const CallGroup& group, variable_list& results) const;
  void run_alone(uint32_t call, variable_list& results) const;

  // The lists share one block. Freed one by one, they would make `malloc` trim the heap, and fault it in again next
  // time.
  mutable std::pmr::monotonic_buffer_resource memory_;
  std::vector<CallGroup> groups_;
  std::pmr::vector<Call> calls_{&memory_};
  std::pmr::vector<Needs::Operand> operands_{&memory_};
  size_t num_written_ = 0;
  bool has_history_ = false;  // Whether an operand requires gradients.
  bool has_exposed_ = false;  // Whether an operand lies in exposed memory.
  /// Whether all operands are dense and none is an inference tensor, so that any of them may be written.
  bool are_all_plain_ = true;
};

}  // namespace astern::engine
