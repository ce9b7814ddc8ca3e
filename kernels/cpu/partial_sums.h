#pragma once

#include "core/allocator.h"
#include "kernels/cpu/gemm.h"

namespace astern::kernels::cpu {

/// Lets tasks compute the terms of a dense result side by side, each in memory of its own.
class PartialSums {
 public:
  /// The result has `size` elements. If there is just one part, that is the result itself.
  PartialSums(Dtype dtype, int64_t size, int64_t parts, char* result);

  char* part(int64_t index) const;
  /// The parts of a narrow result are float32, if there are several.
  Dtype part_dtype() const { return parts_ > 1 ? wide(dtype_) : dtype_; }

  /// Sums the parts, in order.
  void finish() const { finish(size_, {}); }
  /// The same, and then applies `addend` to the result as a matrix of that width. There must be several parts.
  void finish(int64_t columns, const Addend& addend) const;

 private:
  Dtype dtype_;
  int64_t size_, parts_;
  char* result_;
  memory::Block scratch_;
};

}  // namespace astern::kernels::cpu
