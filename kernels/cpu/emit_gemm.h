// The generated code of matrix products. It works on a panel: a few vectors' width of b's columns, and of c's.
#pragma once

#include "kernels/cpu/generation.h"
#include "kernels/cpu/matrix.h"

namespace astern::kernels::cpu {

/// `c = addend + scale * (earlier + a b)`, where b has `a.columns` dense rows as wide as c's. `a` and `b` are
/// words; see stager.h. `earlier` has their wide dtype, and `c` and the addend have the result's.
struct PanelProduct {
  Matrix a;
  const char* b;
  int64_t b_stride;  // All strides here are in elements.
  Matrix c;
  const char* earlier;  // The sum of the earlier parts of the depth, or null.
  int64_t earlier_stride;
  const char* addend;  // If null, both the addend and the scale are left out.
  int64_t addend_stride;
  const void* scale;
  // With tables, these take the place of all the strides.
  const OffsetPair* rows = nullptr;   // Where each row starts in a, and in c and `earlier`.
  const OffsetPair* terms = nullptr;  // Where each term of a sum lies in a row of a, and where its row starts in b.
};

/// How the code finds its operands.
enum class Addressing : uint8_t {
  kStrides,
  kTables,
  kTablesByColumn,  // Each column of c reads a one element further on than the column before.
};

/// The code for panels of every width.
class PanelCode {
 public:
  /// The result has the operands' dtype, or its wide one. Null if code is missing, and `if_missing` allows that.
  static const PanelCode* find(Dtype dtype, Dtype result, Addressing addressing, Target target, IfMissing if_missing);

  void operator()(PanelProduct& product) const {
    const int64_t columns = product.c.columns;
    (*(columns == width_ ? products_.back() : products_[(columns - 1) / lanes_]))(&product);
  }

  /// As that, but `a` is one dense row, and `b` has any width and dense columns that are `b_stride` apart. They are
  /// elements, not words. It ignores `earlier`, and is there only with `Addressing::kStrides`.
  void dot_products(PanelProduct& product) const { (*dot_products_)(&product); }

  /// The most columns of a panel.
  int64_t width() const { return width_; }
  /// How many rows of a panel that wide are computed together.
  int64_t tile_height(int64_t columns) const;

 private:
  PanelCode(Dtype dtype, Target target)
      : target_(target), lanes_(target.lanes_of(dtype)), width_(lanes_ * target.registers() / 8) {}

  Target target_;
  int lanes_, width_;
  /// The code for a ragged panel of 1, 2, ... vectors. The last entry is the fastest code for a whole panel.
  std::vector<std::unique_ptr<const LinkedCode>> products_;
  std::unique_ptr<const LinkedCode> dot_products_;
};

}  // namespace astern::kernels::cpu
