// AVX512-BF16 multiplies words of 32 bits, each of which holds two consecutive terms of a sum.
#pragma once

#include <memory>

#include "kernels/cpu/generation.h"
#include "kernels/cpu/matrix.h"

namespace astern::kernels::cpu {

/// Makes such words of terms that lie apart, on one thread.
class Pairer {
 public:
  static const Pairer* find(Target target, IfMissing if_missing);

  /// Joins each element of `first` with the one in the same place of `second`, or with zero if that is null. The rows
  /// of all three are dense. The stride of `to` counts words.
  void operator()(const Matrix& first, const char* second, char* to, int64_t to_stride) const;

  /// Joins rows 0 and 1, 2 and 3, and so on.
  void pair_rows(const Matrix& from, char* to, int64_t to_stride) const;

 private:
  explicit Pairer(std::unique_ptr<const LinkedCode> code) : code_(std::move(code)) {}

  std::unique_ptr<const LinkedCode> code_;
};

}  // namespace astern::kernels::cpu
