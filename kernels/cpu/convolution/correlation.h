// The output of a convolution, or the gradient of its input, block by block. Either one is the result here, and the
// other is the source. A task computes a slice of the result's channels in one block, from the source's channels a
// chunk at a time.
#pragma once

#include <memory>

#include "core/function_ref.h"
#include "kernels/cpu/convolution/blocks.h"

namespace astern::kernels::cpu {

/// One thread's arithmetic. Its calls come in the order of their declarations, in nested loops.
class Correlator {
 public:
  virtual ~Correlator() = default;

  /// Takes in what the result's pixels in `block` need of the source.
  virtual void load(const Images& source, const Box& block) = 0;
  /// Starts a slice of the block, which `result` is.
  virtual void begin(const Images& result) = 0;
  /// Rearranges the weights of one chunk for the slice. What this returns is only passed to `add`, perhaps many times.
  virtual Images prepare(const Images& weights, Scratch& room) = 0;
  /// It also advances `ahead` to its end, bit by bit.
  virtual void add(const Images& prepared, Channels chunk, Prefetcher& ahead) = 0;
  virtual void finish() = 0;
};

struct CorrelationPlan {
  Point unit;            // Blocks start at multiples of this.
  int64_t most_pixels;   // In a block.
  int64_t slice, chunk;  // In channels.
  bool keeps_weights;    // Whether each thread keeps all the weights that it has prepared.
};

/// Whether all the weights, once they have that many taps, are few enough for each thread to keep.
bool can_keep_weights(const BlockedConvolution& convolution, int64_t taps);

void correlate(const BlockedConvolution& convolution, CorrelationPlan plan,
               FunctionRef<std::unique_ptr<Correlator>()> make_correlator);

}  // namespace astern::kernels::cpu
