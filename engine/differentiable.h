// How an op gives its result a history. Each derivative is written once, in ordinary ops, beside the forward:
//
//   return differentiable("MulBackward0", map(Op::kMul, a, b),
//                         {wrt(a, [](const Tensor& grad, const Tensor& b) { return grad * b; }, b),
//                          wrt(b, [](const Tensor& grad, const Tensor& a) { return grad * a; }, a)});
//
// The same formula serves eager backward, tracing and higher orders. It runs on fake tensors too, so it may look at
// sizes, strides and dtypes, but never at values or at a storage offset.
#pragma once

#include <bitset>
#include <vector>

#include "engine/access.h"
#include "engine/attributes.h"

namespace astern::engine {

/// Which of a node's operands the pass needs gradients for.
using Wanted = std::bitset<8>;

/// The code of one derivative. Each use of `wrt` in the source has its own `Formula`, whose address stands for it in a
/// signature.
struct Formula {
  Tensor (*compute)(TensorList grads, NeedsReader needs);
  ArrayRef<AttributeInfo> attributes;
  std::vector<Tensor> (*compute_all)(TensorList grads, Wanted wanted,
                                     NeedsReader needs) = nullptr;  // In place of `compute`.
};

/// The derivative with respect to one operand.
struct Partial {
  const Tensor* input;
  const Formula* formula;
  Needs needs;
};

/// `formula(grad, needs...)` is the gradient of `input`; see `Needs`. The needs are saved only if `input` requires
/// gradients. Each need that is an attribute is given a name: `wrt<"dim", "index">(x, formula, mask, dim, index)`.
///
/// `grad` is defined, and has the result's shape and dtype. An op with several results takes a `TensorList` instead, of
/// which at least one is defined. The engine sums what the formula returns down to `input`'s shape, and casts it to its
/// dtype. `input` may be undefined.
template <Literal... kNames, class Lambda, class... Added>
Partial wrt(const Tensor& input, Lambda /*formula*/, const Added&... needs) {
  static_assert(sizeof...(kNames) == kNumAttributes<Added...>, "give each attribute a name, for the log");
  static constexpr auto kAttributes = describe_attributes<Added...>({kNames.text...});
  static constexpr Formula kFormula{
      [](TensorList grads, NeedsReader reader) -> Tensor {
        if constexpr (std::is_invocable_v<Lambda, TensorList, NeedsReader::Given<Added>...>) {
          return reader.call<Lambda, Added...>(grads);
        } else {
          return reader.call<Lambda, Added...>(grads[0]);
        }
      },
      {kAttributes.data(), kAttributes.size()}};
  Partial partial{&input, &kFormula, {}};
  (partial.needs.add(needs), ...);
  return partial;
}

/// The partials of all of an op's operands, for gradients that share much of their work. `formula(grads, wanted,
/// needs...)` returns a tensor for each of `inputs`, which may be undefined if it is not wanted.
template <Literal... kNames, class Lambda, class... Added>
std::vector<Partial> wrt_all(ArrayRef<const Tensor*> inputs, Lambda /*formula*/, const Added&... needs) {
  static_assert(sizeof...(kNames) == kNumAttributes<Added...>, "give each attribute a name, for the log");
  static constexpr auto kAttributes = describe_attributes<Added...>({kNames.text...});
  static constexpr Formula kFormula{nullptr,
                                    {kAttributes.data(), kAttributes.size()},
                                    [](TensorList grads, Wanted wanted, NeedsReader reader) -> std::vector<Tensor> {
                                      return reader.call<Lambda, Added...>(grads, wanted);
                                    }};
  std::vector<Partial> partials;
  for (const Tensor* input : inputs) partials.push_back({input, partials.empty() ? &kFormula : nullptr, {}});
  (partials[0].needs.add(needs), ...);
  return partials;
}

/// Derivatives of 1, and of 0.
Partial identity_wrt(const Tensor& input);
Partial zero_wrt(const Tensor& input);

/// Whether an op on these tensors would be recorded. They may be undefined.
bool records(ArrayRef<const Tensor*> operands);

/// `value` as a tensor, with a node named `name` (a literal) if it is floating-point and the op is recorded. There is a
/// partial for each operand, in LibTorch's order. `value` shares no storage with them.
Tensor differentiable(const char* name, Array value, ArrayRef<Partial> partials);

/// The same for an op with several results. `save_result` means the first.
std::vector<Tensor> differentiable(const char* name, std::vector<Array> values, ArrayRef<Partial> partials);

/// A view of `partial`'s input: another layout over its storage, sharing its version counter.
Tensor differentiable_view(const char* name, Layout layout, const Partial& partial);

/// Several views, with one node.
std::vector<Tensor> differentiable_views(const char* name, std::vector<Layout> layouts, const Partial& partial);

}  // namespace astern::engine
