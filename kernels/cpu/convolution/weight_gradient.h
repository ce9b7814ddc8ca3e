// The gradient of a convolution's weight, block by block. A task computes the weights between a chunk of the input's
// channels and a slice of the output's, from a run of blocks.
#pragma once

#include <memory>

#include "core/function_ref.h"
#include "kernels/cpu/convolution/blocks.h"

namespace astern::kernels::cpu {

/// One thread's arithmetic.
class WeightAccumulator {
 public:
  virtual ~WeightAccumulator() = default;

  /// Adds the terms of the output's pixels in `block`, or starts from them. It also advances `ahead` to its end.
  virtual void add(const Images& input, const Images& output, const Box& block, bool is_first, Prefetcher& ahead) = 0;
  /// The sums, with the sizes of that part of the weight, whose channels are the output's.
  virtual Images finish() = 0;
};

struct WeightGradientPlan {
  Point unit;            // Blocks start at multiples of this.
  int64_t most_pixels;   // In a block.
  int64_t slice, chunk;  // In channels.
};

void sum_weight_gradient(const BlockedConvolution& convolution, WeightGradientPlan plan,
                         FunctionRef<std::unique_ptr<WeightAccumulator>()> make_accumulator);

}  // namespace astern::kernels::cpu
