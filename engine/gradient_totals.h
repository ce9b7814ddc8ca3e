#pragma once

#include <unordered_map>
#include <vector>

#include "astern/engine/tensor.h"

namespace astern::engine {

class Plan;

/// Sums the leaves' gradients over several backward passes, and hands them over as one pass would. Until then no
/// `.grad` changes, and the hooks that follow accumulation do not run.
class GradientTotals {
 public:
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
    Tensor leaf, sum;  // The sum is never narrow.
  };

  Total& total_of(const Tensor& leaf);

  std::vector<Total> totals_;
  std::unordered_map<const TensorImpl*, size_t> positions_;
};

/// `loss.backward()`, with the leaves' gradients going to `totals`.
void backward_into(GradientTotals& totals, const Tensor& loss);

}  // namespace astern::engine
