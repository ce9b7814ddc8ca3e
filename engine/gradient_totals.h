#pragma once

#include <unordered_map>
#include <vector>

#include "engine/function_trace.h"

namespace astern::engine {

class Plan;

/// Sums the leaves' gradients over several backward passes, and hands them over as one pass would. Until then no
/// `.grad` changes, and the hooks that follow accumulation do not run.
///
/// The passes may be traced. A sum is then a real tensor that the trace captures, so one program serves every pass.
class GradientTotals {
 public:
  /// Whether the leaf's gradient is summed here. It is not if the leaf was made inside the trace of a pass.
  bool takes(const Tensor& leaf) const;
  /// Called before each pass, to note its leaves, whose hooks must run even if they get no gradient.
  void expect(const Plan& plan);
  void add(const Tensor& leaf, Tensor grad);
  /// Called between passes, to drop the leaves whose gradients nobody could see, such as those that a pass's own step
  /// has made.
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
