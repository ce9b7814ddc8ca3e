#include "compiler/memory/arena.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "core/allocator.h"
#include "core/check.h"

namespace astern::compiler {
namespace {

constexpr size_t kMostToSort = 2000;  // Placing the largest ranges first takes quadratic time.

int64_t aligned(int64_t bytes) { return (bytes + memory::kAlignment - 1) / memory::kAlignment * memory::kAlignment; }

// Hands out offsets in a block whose size is known only at the end. Each request takes the smallest gap that fits.
class OffsetAllocator {
 public:
  int64_t take(int64_t bytes);
  void give_back(int64_t offset, int64_t bytes);
  int64_t bytes() const { return peak_; }

 private:
  using Gaps = std::map<int64_t, int64_t>;

  void add_gap(int64_t offset, int64_t bytes);
  void remove_gap(Gaps::iterator gap);

  Gaps gaps_;                                      // Sizes by offset. No gap touches another gap, or the top.
  std::set<std::pair<int64_t, int64_t>> by_size_;  // The same gaps, as size and offset.
  int64_t top_ = 0;
  int64_t peak_ = 0;
};

int64_t OffsetAllocator::take(int64_t bytes) {
  bytes = aligned(bytes);
  const auto fit = by_size_.lower_bound({bytes, 0});
  if (fit == by_size_.end()) {
    if (__builtin_add_overflow(top_, bytes, &top_)) fail("compile: the intermediate results do not fit in memory");
    peak_ = std::max(peak_, top_);
    return top_ - bytes;
  }
  const auto [size, offset] = *fit;
  remove_gap(gaps_.find(offset));
  if (size > bytes) add_gap(offset + bytes, size - bytes);
  return offset;
}

void OffsetAllocator::give_back(int64_t offset, int64_t bytes) {
  int64_t end = offset + aligned(bytes);
  if (const auto next = gaps_.find(end); next != gaps_.end()) {
    end += next->second;
    remove_gap(next);
  }
  if (auto gap = gaps_.lower_bound(offset); gap != gaps_.begin()) {
    --gap;
    if (gap->first + gap->second == offset) {
      offset = gap->first;
      remove_gap(gap);
    }
  }
  if (end == top_) {
    top_ = offset;
  } else {
    add_gap(offset, end - offset);
  }
}

void OffsetAllocator::add_gap(int64_t offset, int64_t bytes) {
  gaps_.emplace(offset, bytes);
  by_size_.emplace(bytes, offset);
}

void OffsetAllocator::remove_gap(Gaps::iterator gap) {
  by_size_.erase({gap->second, gap->first});
  gaps_.erase(gap);
}

int64_t place_as_they_come(std::vector<LiveRange>& ranges) {
  OffsetAllocator allocator;
  std::multimap<int64_t, const LiveRange*> by_last;
  for (LiveRange& range : ranges) {
    for (; !by_last.empty() && by_last.begin()->first < range.first; by_last.erase(by_last.begin())) {
      allocator.give_back(by_last.begin()->second->offset, by_last.begin()->second->bytes);
    }
    range.offset = allocator.take(range.bytes);
    by_last.emplace(range.last, &range);
  }
  return allocator.bytes();
}

// Each range goes as low as it can, so that the small ones fill the gaps that the large ones leave.
int64_t place_largest_first(std::vector<LiveRange>& ranges) {
  std::vector<LiveRange*> order, by_offset;
  order.reserve(ranges.size());
  for (LiveRange& range : ranges) order.push_back(&range);
  std::ranges::sort(order, {}, [](const LiveRange* range) { return std::pair(-range->bytes, range); });
  int64_t top = 0;
  for (LiveRange* range : order) {
    range->offset = 0;
    for (const LiveRange* other : by_offset) {
      if (other->last < range->first || other->first > range->last) continue;
      if (other->offset >= range->offset + range->bytes) break;
      range->offset = std::max(range->offset, other->offset + aligned(other->bytes));
    }
    by_offset.insert(std::ranges::upper_bound(by_offset, range->offset, {}, &LiveRange::offset), range);
    top = std::max(top, range->offset + aligned(range->bytes));
  }
  return top;
}

}  // namespace

int64_t lay_out_arena(std::vector<LiveRange>& ranges) {
  const int64_t bytes = place_as_they_come(ranges);
  if (ranges.size() > kMostToSort || bytes > INT64_MAX / static_cast<int64_t>(kMostToSort)) return bytes;
  std::vector<LiveRange> sorted = ranges;
  const int64_t fewer = place_largest_first(sorted);
  if (fewer < bytes) ranges = std::move(sorted);
  return std::min(fewer, bytes);
}

}  // namespace astern::compiler
