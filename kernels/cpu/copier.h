// Copies between layouts on one thread, for library calls that rearrange their operands piece by piece.
#pragma once

#include <memory>
#include <vector>

#include "kernels/cpu/generation.h"
#include "kernels/cpu/matrix.h"

namespace astern::kernels::cpu {

/// One loop of a copy. The strides are in elements.
struct CopyLoop {
  int64_t extent, from_stride, to_stride;
};

/// It may convert between a narrow dtype and float32 on the way.
class Copier {
 public:
  static const Copier& get(Dtype from, Dtype to, Target target) { return *find(from, to, target, IfMissing::kCompile); }
  static const Copier* find(Dtype from, Dtype to, Target target, IfMissing if_missing);

  /// The loops may come in any order. The copy uses whole vectors if each side is dense along one of them.
  void operator()(ArrayRef<CopyLoop> loops, const char* from, char* to) const;
  /// `to` has the sizes of `from`.
  void operator()(const Matrix& from, const Matrix& to) const {
    (*this)({{from.rows, from.row_stride, to.row_stride}, {from.columns, from.column_stride, to.column_stride}},
            from.data, to.data);
  }

  bool converts() const { return from_ != to_; }
  /// The size of an element of the copy, in bytes.
  int64_t to_size() const { return to_size_; }

 private:
  Copier(Dtype from, Dtype to, int lanes, std::vector<std::unique_ptr<const LinkedCode>> code)
      : from_(from),
        to_(to),
        from_size_(elementSize(from)),
        to_size_(elementSize(to)),
        lanes_(lanes),
        code_(std::move(code)) {}

  void copy_nest(ArrayRef<CopyLoop> loops, const char* from, char* to) const;
  void copy_matrix(const CopyLoop& outer, const CopyLoop& inner, const char* from, char* to) const;

  Dtype from_, to_;
  int64_t from_size_, to_size_, lanes_;
  std::vector<std::unique_ptr<const LinkedCode>> code_;  // The transposition, and then any conversion of dense rows.
};

}  // namespace astern::kernels::cpu
