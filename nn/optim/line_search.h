#pragma once

#include "astern/engine/tensor.h"
#include "core/function_ref.h"

namespace astern::optim {

/// The loss at some distance along a line.
struct Probe {
  double distance = 0;
  double loss = 0;
  double slope = 0;  // The derivative of the loss with respect to the distance.
  Tensor grad;
};

/// Looks for a point that meets the strong Wolfe conditions: the loss has fallen enough, and the slope has flattened
/// enough. Failing that, it returns the lowest point that it has bracketed, which may be `start`. `start` is at
/// distance 0 and slopes down. `reach` is the most that any parameter moves in a unit of distance.
Probe search_strong_wolfe(FunctionRef<Probe(double distance)> probe_at, const Probe& start, double first_distance,
                          double reach);

}  // namespace astern::optim
