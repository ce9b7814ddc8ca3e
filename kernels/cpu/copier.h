// Copies between layouts on one thread, for library calls that rearrange their operands piece by piece.
#pragma once

#include <memory>

#include "kernels/cpu/generation.h"

namespace astern::kernels::cpu {

/// One loop of a copy. The strides are in elements.
struct CopyLoop {
  int64_t extent, from_stride, to_stride;
};

class Copier {
 public:
  static const Copier& get(Dtype dtype, Target target) { return *find(dtype, target, IfMissing::kCompile); }
  static const Copier* find(Dtype dtype, Target target, IfMissing if_missing);

  /// The loops may come in any order. The copy uses whole vectors if each side is dense along one of them.
  void operator()(ArrayRef<CopyLoop> loops, const char* from, char* to) const;

 private:
  Copier(Dtype dtype, int lanes, std::unique_ptr<const LinkedCode> transposition)
      : dtype_(dtype), size_(elementSize(dtype)), lanes_(lanes), transposition_(std::move(transposition)) {}

  void copy_nest(ArrayRef<CopyLoop> loops, const char* from, char* to) const;
  void copy_matrix(const CopyLoop& outer, const CopyLoop& inner, const char* from, char* to) const;

  Dtype dtype_;
  int64_t size_, lanes_;
  std::unique_ptr<const LinkedCode> transposition_;
};

}  // namespace astern::kernels::cpu
