// Composite ops that run as one small cached program, rather than as a kernel for each step.
#pragma once

#include <type_traits>
#include <vector>

#include "astern/engine/modes.h"
#include "engine/access.h"
#include "engine/needs.h"

namespace astern::engine {

using FusedBody = std::vector<Tensor> (*)(NeedsReader needs);

template <class Body, class... Added>
std::vector<Tensor> fused_body(NeedsReader reader) {
  if constexpr (std::is_void_v<std::invoke_result_t<Body, NeedsReader::Given<Added>...>>) {
    reader.call<Body, Added...>();
    return {};
  } else {
    return {reader.call<Body, Added...>()};
  }
}

std::vector<Tensor> run_fused(FusedBody body, const Needs& needs);
/// Calls the body with `inputs` in place of the operands.
std::vector<Array> run_on_arrays(FusedBody body, const Needs& needs, ArrayRef<Array> inputs);

/// Means `body(needs...)`; see `Needs`. The body returns a Tensor, a vector of them, or nothing. Unless a backward
/// graph has to be recorded, its ops are fused, and `body` itself runs only once for each set of attributes and
/// layouts. The body reads no values, and changes only the tensors marked `written`. A result is never one of the
/// arguments, or a view of one.
///
/// Narrow tensors reach the body as float32, and its float32 results are rounded to the tensors' promoted dtype. So an
/// op of several steps rounds once. A body that is given a `Dtype`, or that writes, sees to that itself.
template <class Body, class... Added>
auto fused(Body /*body*/, const Added&... needs) {
  using Result = std::invoke_result_t<Body, NeedsReader::Given<Added>...>;
  Needs list;
  (list.add(needs), ...);
  list.widens = !((std::is_same_v<Added, Dtype> || std::is_same_v<Added, Written>) || ...);
  [[maybe_unused]] std::vector<Tensor> results = run_fused(fused_body<Body, Added...>, list);
  if constexpr (std::is_same_v<Result, Tensor>) {
    return std::move(results[0]);
  } else if constexpr (!std::is_void_v<Result>) {
    return results;
  }
}

/// As `fused`, but returns the value with no history, for an op that has a derivative of its own.
template <class Body, class... Added>
Array fused_value(Body body, const Added&... needs) {
  const NoGradGuard no_grad;
  return array_of(fused(body, needs...));
}

}  // namespace astern::engine
