// One matrix product on one thread.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/cpu/emit_gemm.h"
#include "kernels/cpu/stager.h"

namespace astern::kernels::cpu {

/// What a product is added to.
struct Addend {
  // It has dense rows, and may be the result itself. If it is left as it is here, there is no addend.
  Matrix matrix = {};
  const void* scale = nullptr;  // The factor of the product, in the wide dtype. Null stands for 1.
};

/// Multiplies matrices with generated code, for any numeric dtype and any strides. The order in which an element is
/// summed depends only on the depth (the columns of a), so a product may be cut into blocks of rows and columns in any
/// way without changing its result.
class Gemm {
 public:
  /// Sums are cut into parts of at most this many words, which keeps them accurate.
  static constexpr int64_t kMostDepth = 256;

  /// Generates all the code on first need, so that no later shape needs more. `c` and the addend have the dtype
  /// `result`, which is the operands' or its wide one.
  static const Gemm& get(Dtype dtype, Dtype result, Target target) {
    return *find(dtype, result, target, IfMissing::kCompile);
  }
  static const Gemm& get(Dtype dtype, Target target) { return get(dtype, dtype, target); }
  /// Whether `get` would have to compile nothing.
  static bool is_at_hand(Dtype dtype, Target target) {
    return find(dtype, dtype, target, IfMissing::kGiveNull) != nullptr;
  }

  /// `c = addend + scale * a b`. No size is zero, and c has dense rows.
  void operator()(const Matrix& a, const Matrix& b, const Matrix& c, const Addend& addend = {}) const;

  /// Computes the same product for an `a` of one dense row and a `b` with dense columns, without copying `b`. It sums
  /// in a different order from `operator()`.
  void dot_products(const Matrix& a, const Matrix& b, const Matrix& c, const Addend& addend) const;

  /// Columns are best cut at multiples of this.
  int64_t panel_width() const { return code_.width(); }

 private:
  /// A product whose depth is one part of a sum. It adds `earlier`, unless that is left empty.
  struct Part {
    Matrix a, b, c, earlier;
    Addend addend;
    bool is_last;  // If not, `c` has the wide dtype.
  };

  Gemm(Dtype dtype, Dtype result, Target target, const PanelCode& code, const PanelCode& wide_code,
       const Stager& stager);
  static const Gemm* find(Dtype dtype, Dtype result, Target target, IfMissing if_missing);

  const void* scale_of(const Addend& addend) const { return addend.scale != nullptr ? addend.scale : &one_; }
  void multiply_few_rows(const Part& part) const;
  void multiply_many_rows(const Part& part, const Matrix& next_b) const;
  void multiply_panel(const Part& part, const Matrix& a, const Matrix& panel, int64_t top, int64_t left) const;
  Matrix as_panel(const Part& part, int64_t left, char* room) const;
  Matrix as_words(const Matrix& a, bool must_copy) const;

  Dtype dtype_, result_;
  int64_t size_, word_size_, lanes_, cache_bytes_, block_bytes_;
  const PanelCode &code_, &wide_code_;
  Stager stager_;
  alignas(double) std::array<char, sizeof(double)> one_{};
};

}  // namespace astern::kernels::cpu
