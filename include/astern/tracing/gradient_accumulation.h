#pragma once

#include <functional>
#include <vector>

#include "astern/engine/tensor.h"
#include "astern/tracing/compiled_autograd.h"

#pragma GCC visibility push(default)
namespace astern {

/// What an accumulation returns. The gradients themselves are in the leaves' `.grad`.
struct Accumulated {
  Tensor loss;                  ///< The weighted sum of the losses, with no history.
  std::vector<Tensor> carried;  ///< As the last micro-batch left them, with no history.
};

/// How the micro-batches' losses are weighted, and how their step is compiled.
struct AccumulateOptions {
  /// One for each micro-batch. None means 1/N each.
  std::vector<double> weights = {};
  /// As for `compile`.
  CompileOptions compile = {};
};

/// Gives one micro-batch's loss. It may replace what is `carried` to the next.
using MicroStep = std::function<Tensor(const std::vector<Tensor>& inputs, std::vector<Tensor>& carried)>;

/// Acts as `(step(inputs, carried) * weights[i]).backward()` for each micro-batch `i`, whose inputs are `select(0, i)`
/// of each of `batches`. No gradient crosses from one to the next.
///
/// Tensor hooks see each micro-batch. The total is added to each `.grad` in place at the end, so they are intact if
/// `step` throws; the hooks that follow accumulation run then, once.
///
/// `step` runs for each micro-batch, as a compiled function does, and one program serves them all. Inside a frozen
/// function, the loop is unrolled into that one's program.
Accumulated gradient_accumulation(const MicroStep& step, const std::vector<Tensor>& batches,
                                  std::vector<Tensor> carried = {}, AccumulateOptions options = {});

/// The same for micro-batches that differ in shape. There is a program for each shape.
Accumulated ragged_gradient_accumulation(const MicroStep& step, const std::vector<std::vector<Tensor>>& micro_batches,
                                         std::vector<Tensor> carried = {}, AccumulateOptions options = {});

}  // namespace astern
#pragma GCC visibility pop
