#pragma once

#include <unordered_map>
#include <vector>

#include "engine/function_trace.h"

namespace astern::engine {

class Plan;

/// Sums the leaves' gradients over several backward passes, and hands them over as one pass would. Until then no
/// `.grad` changes, and no hook runs that comes after one has.
///
/// The passes may be traced. A sum is then a real tensor that the trace captures, so one program serves every pass.
class GradientTotals {
 public:
  /// False for a leaf that such a trace has made itself.
  bool takes(const Tensor& leaf) const;
  /// Before each pass: notes its leaves, whose hooks must run even if they get no gradient.
  void expect(const Plan& plan);
  void add(const Tensor& leaf, Tensor grad);
  /// Between passes: drops the leaves whose gradients nobody could see, such as those that a pass's own step has made.
  void drop_unreachable();

  /// Adds each sum to its leaf's `.grad`, and runs the hooks that follow, in the order in which the leaves were
  /// reached.
  void deliver();

 private:
  struct Total {
    Tensor leaf, sum;
  };

  Total& total_of(const Tensor& leaf);
  /// The trace that has begun since this was made, or null.
  FunctionTrace* inner_trace() const;

  FunctionTrace* home_ = FunctionTrace::active();
  std::vector<Total> totals_;
  std::unordered_map<const TensorImpl*, size_t> positions_;
};

/// `loss.backward()`, with the leaves' gradients going to `totals`.
void backward_into(GradientTotals& totals, const Tensor& loss);

}  // namespace astern::engine
