#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <utility>

namespace astern::compiler {

/// Hands out aligned offsets in a block whose size is known only at the end. Each takes the smallest gap that fits.
class Arena {
 public:
  int64_t take(int64_t bytes);
  void give_back(int64_t offset, int64_t bytes);

  /// How large the block must be.
  int64_t bytes() const { return peak_; }

 private:
  using Gaps = std::map<int64_t, int64_t>;

  void add_gap(int64_t offset, int64_t bytes);
  void remove_gap(Gaps::iterator gap);

  Gaps gaps_;                                      // Sizes by offset. None touches another, or the top.
  std::set<std::pair<int64_t, int64_t>> by_size_;  // The same, as size and offset.
  int64_t top_ = 0;
  int64_t peak_ = 0;
};

}  // namespace astern::compiler
