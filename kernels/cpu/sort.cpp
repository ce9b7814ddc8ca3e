// Each element's key is paired with its position. So no two entries are equal, and an unstable sort gives the stable
// order.
#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <type_traits>
#include <utility>
#include <vector>

#include "core/checked.h"
#include "core/per_thread.h"
#include "core/visit_dtype.h"
#include "kernels/cpu/lines.h"

namespace astern::kernels::cpu {
namespace {

constexpr int64_t kSortedPerTask = 1 << 13;
constexpr int64_t kShareToSelect = 64;  // A heap finds the first few of a line, if they are at most one in this many.

// An integer that sorts as the element should. Both zeros have one key, and so do all NaNs.
template <class T>
uint64_t key_of(T element) {
  constexpr uint64_t kZero = uint64_t{1} << 63;
  if constexpr (std::is_floating_point_v<T>) {
    using Bits = std::conditional_t<sizeof(T) == sizeof(int32_t), int32_t, int64_t>;
    constexpr auto kNan = std::bit_cast<Bits>(std::numeric_limits<T>::infinity()) + 1;
    const auto bits = std::bit_cast<Bits>(element);
    const Bits magnitude = bits & std::numeric_limits<Bits>::max(), sign = bits >> std::numeric_limits<Bits>::digits;
    return kZero + static_cast<uint64_t>(int64_t{magnitude >= kNan ? kNan : (magnitude ^ sign) - sign});
  } else {
    return kZero + static_cast<uint64_t>(int64_t{element});
  }
}

template <class T>
struct Line {
  uint64_t key(uint64_t position) const { return key_of(elements[position * stride]) ^ flip; }
  std::pair<uint64_t, uint64_t> entry(uint64_t position) const { return {key(position), position}; }

  const T* elements;
  int64_t length, stride;
  uint64_t flip;  // All ones for a descending order.
};

template <class T>
void select_first(const Line<T>& line, int64_t count, int64_t* order) {
  auto heap = host_list<std::pair<uint64_t, uint64_t>>("sort", count);
  for (int64_t i = 0; i < count; ++i) heap[i] = line.entry(i);
  std::ranges::make_heap(heap);
  for (int64_t i = count; i < line.length; ++i) {
    if (line.key(i) >= heap[0].first) continue;
    std::ranges::pop_heap(heap);
    heap.back() = line.entry(i);
    std::ranges::push_heap(heap);
  }
  std::ranges::sort_heap(heap);
  for (int64_t i = 0; i < count; ++i) order[i] = static_cast<int64_t>(heap[i].second);
}

// One word holds a position, and as many of the key's leading bits as fit. Words that agree in those are then put
// right.
template <class T>
void sort_all(const Line<T>& line, int64_t count, std::vector<uint64_t>& words, int64_t* order) {
  constexpr int64_t kLeastForVectors = 32;
  uint64_t least = std::numeric_limits<uint64_t>::max(), most = 0;
  for (int64_t i = 0; i < line.length; ++i) {
    words[i] = line.key(i);
    least = std::min(least, words[i]);
    most = std::max(most, words[i]);
  }
  const int position_bits = static_cast<int>(std::bit_width(static_cast<uint64_t>(line.length)));
  const int lost_bits = std::max(0, position_bits - std::countl_zero(most - least));
  const uint64_t positions = (uint64_t{1} << position_bits) - 1;
  for (int64_t i = 0; i < line.length; ++i) words[i] = (words[i] - least) >> lost_bits << position_bits | i;
  if (line.length < kLeastForVectors) {
    std::ranges::sort(words);
  } else {
    per_thread<hwy::Sorter>()(words.data(), words.size(), hwy::SortAscending());
  }

  const auto entry = [&](uint64_t word) { return line.entry(word & positions); };
  for (auto first = words.begin(); lost_bits > 0 && first < words.begin() + count;) {
    const auto last = std::find_if(first + 1, words.end(), [&](uint64_t word) { return (word ^ *first) > positions; });
    if (last - first > 1 && !std::ranges::is_sorted(first, last, {}, entry)) std::ranges::sort(first, last, {}, entry);
    first = last;
  }
  for (int64_t i = 0; i < count; ++i) order[i] = static_cast<int64_t>(words[i] & positions);
}

}  // namespace

void sort_lines(const Sort& sort, ArrayRef<Buffer> buffers) {
  ASTERN_ASSERT(buffers.size() == (sort.gives_elements ? 3 : 2) && sort.length > 0);
  if (sort.count == 0) return;
  const bool selects = sort.count <= sort.length / kShareToSelect;
  const int64_t each = std::max<int64_t>(kSortedPerTask / sort.length, 1);
  share_lines(checked_numel(sort.batch, "sort"), each, [&](int64_t first, int64_t end) {
    std::vector<uint64_t> words = host_list<uint64_t>("sort", selects ? 0 : sort.length);
    visit_dtype(sort.dtype, [&]<class T>(T /*zero*/) {
      for (int64_t number = first; number < end; ++number) {
        const Line<T> line{static_cast<const T*>(buffers[0].data) + start_of(number, sort.batch, sort.strides),
                           sort.length, sort.strides[sort.batch.size()], sort.descending ? ~uint64_t{0} : 0};
        int64_t* order = static_cast<int64_t*>(buffers[1].data) + number * sort.count;
        selects ? select_first(line, sort.count, order) : sort_all(line, sort.count, words, order);
        if (!sort.gives_elements) continue;
        T* sorted = static_cast<T*>(buffers[2].data) + number * sort.count;
        for (int64_t i = 0; i < sort.count; ++i) sorted[i] = line.elements[order[i] * line.stride];
      }
    });
  });
}

}  // namespace astern::kernels::cpu
