// The errors of ops that fault, which read the same on every back end.
#pragma once

#include <cstdint>

#include "core/check.h"
#include "core/primitive.h"

namespace astern::kernels {

/// An op has failed because of its operands' values, and not for lack of memory or of code.
class BadOperand : public Error {
 public:
  using Error::Error;
};

/// `first` and `second` are the operands on which `op` failed.
[[noreturn]] inline void throw_fault(Op op, int64_t first, int64_t second) {
  if (op == Op::kDiv || op == Op::kRem) throw BadOperand("integer division by zero");
  throw BadOperand(fmt::format("index {} is out of range for a dimension of size {}", first, second));
}

}  // namespace astern::kernels
