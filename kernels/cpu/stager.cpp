#include "kernels/cpu/stager.h"

#include <array>

#include "core/check.h"
#include "core/per_thread.h"

namespace astern::kernels::cpu {

std::optional<Stager> Stager::find(Dtype dtype, Target target, IfMissing if_missing) {
  Stager stager;
  stager.dtype_ = dtype;
  const bool has_pairs = target.multiplies_pairs(dtype);
  stager.to_words_ = Copier::find(has_pairs ? kFloat32 : dtype, wide(dtype), target, if_missing);
  if (has_pairs) {
    stager.pairer_ = Pairer::find(target, if_missing);
    stager.of_elements_ = Copier::find(dtype, dtype, target, if_missing);
    if (stager.pairer_ == nullptr || stager.of_elements_ == nullptr) return std::nullopt;
  }
  return stager.to_words_ != nullptr ? std::optional(stager) : std::nullopt;
}

void Stager::copy(const Matrix& block, const Matrix& words) const {
  if (pairer_ == nullptr) return (*to_words_)(block, words);
  if (const std::optional<Matrix> pairs = in_place(block)) return (*to_words_)(*pairs, words);
  if (block.column_stride == 1 || block.columns == 1) return pairer_->pair_rows(block, words.data, words.row_stride);
  ASTERN_ASSERT(block.rows * block.columns <= kMostElements);
  struct Room : std::array<BFloat16, kMostElements> {};
  const Matrix dense{reinterpret_cast<char*>(per_thread<Room>().data()), block.rows, block.columns, block.columns, 1};
  (*of_elements_)(block, dense);
  pairer_->pair_rows(dense, words.data, words.row_stride);
}

}  // namespace astern::kernels::cpu
