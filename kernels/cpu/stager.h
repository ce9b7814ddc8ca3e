// The generated products take their operands as words. A word is an element, unless the dtype is narrow. It is then a
// pair of consecutive terms where the processor multiplies those, and elsewhere one term as a float32.
#pragma once

#include <optional>

#include "kernels/cpu/copier.h"
#include "kernels/cpu/pairer.h"

namespace astern::kernels::cpu {

/// Turns blocks of an operand into words. A block has a row for each term of the sums.
class Stager {
 public:
  static constexpr int64_t kMostElements = 1 << 15;  // Of a block.

  /// Gives nothing if code is missing, and `if_missing` allows that.
  static std::optional<Stager> find(Dtype dtype, Target target, IfMissing if_missing);

  int64_t terms_in_word() const { return pairer_ != nullptr ? 2 : 1; }
  int64_t words_for(int64_t terms) const { return pairer_ != nullptr ? (terms + 1) / 2 : terms; }

  /// The block's own memory as words, if it is that already.
  std::optional<Matrix> in_place(const Matrix& block) const {
    if (!is_narrow(dtype_)) return block;
    if (pairer_ == nullptr || block.row_stride != 1 || (block.rows | block.column_stride) % 2 != 0) return std::nullopt;
    return Matrix{block.data, block.rows / 2, block.columns, 1, block.column_stride / 2};
  }

  /// Pairs need a target with dense rows.
  void copy(const Matrix& block, const Matrix& words) const;

 private:
  Stager() = default;

  Dtype dtype_ = kFloat32;
  const Copier* to_words_ = nullptr;  // From elements, or else from pairs.
  const Pairer* pairer_ = nullptr;
  const Copier* of_elements_ = nullptr;  // Only with pairs.
};

}  // namespace astern::kernels::cpu
