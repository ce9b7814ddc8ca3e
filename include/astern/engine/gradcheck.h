#pragma once

#include <functional>

#include "astern/engine/tensor.h"

#pragma GCC visibility push(default)
namespace astern::autograd {

/// An entry passes if it is within `atol + rtol * |d|` of its finite difference `d`.
struct GradcheckOptions {
  double eps = 1e-6;            ///< The step of the central differences.
  double atol = 1e-5;           ///< The absolute tolerance.
  double rtol = 1e-3;           ///< The relative tolerance.
  bool raise_exception = true;  ///< On a mismatch, throw an `Error` that says where, rather than return false.
};

/// A function from tensors to a tensor, or to a list of them.
class CheckedFunction : public std::function<variable_list(const variable_list&)> {
 public:
  /// Keeps its own copy of `fn`.
  template <std::invocable<const variable_list&> Fn>
  CheckedFunction(Fn fn)
      : function([fn = std::move(fn)](const variable_list& inputs) mutable { return variable_list{fn(inputs)}; }) {}
};

/// Compares each entry of the Jacobian that backward gives with a finite difference of `fn`, for the inputs that
/// require gradients. Those must be float64. They are nudged in place and restored, and their `grad()` is left alone.
bool gradcheck(const CheckedFunction& fn, const variable_list& inputs, const GradcheckOptions& options = {});

/// The same for second derivatives.
bool gradgradcheck(const CheckedFunction& fn, const variable_list& inputs, const GradcheckOptions& options = {});

}  // namespace astern::autograd
#pragma GCC visibility pop
