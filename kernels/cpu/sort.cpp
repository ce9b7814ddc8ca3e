// Each element's key is paired with its position. So no two entries are equal, and an unstable sort gives the stable
// order.
#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "core/allocator.h"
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
  void give(int64_t rank, uint64_t position) const {
    order[rank] = static_cast<int64_t>(position);
    if (sorted != nullptr) sorted[rank] = elements[position * stride];
  }

  const T* elements;
  int64_t length, stride;
  uint64_t flip;  // All ones for a descending order.
  int64_t count;  // How many ranks are wanted.
  int64_t* order;
  T* sorted;  // May be null.
};

template <class T>
void select_first(const Line<T>& line) {
  const int64_t count = line.count;
  auto heap = host_list<std::pair<uint64_t, uint64_t>>("sort", count);
  for (int64_t i = 0; i < count; ++i) heap[i] = line.entry(i);
  std::ranges::make_heap(heap);
  T bound = line.elements[heap[0].second * line.stride];
  for (int64_t i = count; i < line.length; ++i) {
    // Most elements are ruled out without their keys.
    const T element = line.elements[i * line.stride];
    if ((line.flip != 0 ? element <= bound : element >= bound) || line.key(i) >= heap[0].first) continue;
    std::ranges::pop_heap(heap);
    heap.back() = line.entry(i);
    std::ranges::push_heap(heap);
    bound = line.elements[heap[0].second * line.stride];
  }
  std::ranges::sort_heap(heap);
  for (int64_t i = 0; i < count; ++i) line.give(i, heap[i].second);
}

using Words = std::span<uint64_t>;

// Moves the words that are below the median of a sample to the front, and returns how many they are. Words that differ
// only in the bits `ignored` stay together.
size_t split(Words words, uint64_t ignored) {
  std::array<uint64_t, 127> sample;
  if (words.size() < sample.size()) return 0;
  for (size_t i = 0; i < sample.size(); ++i) sample[i] = words[words.size() / sample.size() * i];
  std::ranges::nth_element(sample, sample.begin() + sample.size() / 2);
  const uint64_t pivot = sample[sample.size() / 2] & ~ignored;
  size_t below = 0;
  for (uint64_t& word : words) {  // std::partition would branch on each word.
    const uint64_t moved = std::exchange(word, words[below]);
    words[below] = moved;
    below += moved < pivot;
  }
  return below;
}

// One word holds a position, and as many of the key's leading bits as fit. Words that agree in those are then put
// right.
template <class T>
class LineSorter {
 public:
  LineSorter(const Line<T>& line, Words words)
      : line_(line), words_(words), position_bits_(static_cast<int>(std::bit_width(words.size()))) {}

  void run() {
    choose_bits(make_keys(words_));
    pack(words_);
    finish(words_);
  }

  // The line is split by value until each thread has a few parts to sort.
  void run_on(int64_t threads) {
    const auto chunk = [&](int64_t i) { return between(line_.length * i / threads, line_.length * (i + 1) / threads); };
    std::vector<Bounds> bounds(threads);
    parallel_for(threads, threads, [&](int64_t i) { bounds[i] = make_keys(chunk(i)); });
    choose_bits({std::ranges::min(bounds, {}, &Bounds::least).least, std::ranges::max(bounds, {}, &Bounds::most).most});
    parallel_for(threads, threads, [&](int64_t i) { pack(chunk(i)); });

    std::vector<Words> parts{words_};
    for (int64_t made = 1; made < 2 * threads; made *= 2) {
      const int64_t count = std::ssize(parts);
      parts.resize(2 * count);
      parallel_for(count, threads, [&](int64_t i) {
        const size_t below = split(parts[i], lost_bits_ > 0 ? positions() : 0);
        parts[count + i] = parts[i].subspan(below);
        parts[i] = parts[i].first(below);
      });
      std::erase_if(parts, [&](Words part) { return part.empty() || start(part) >= line_.count; });
    }
    parallel_for(std::ssize(parts), threads, [&](int64_t i) { finish(parts[i]); });
  }

 private:
  struct Bounds {
    uint64_t least = std::numeric_limits<uint64_t>::max(), most = 0;
  };

  Words between(int64_t first, int64_t end) const { return words_.subspan(first, end - first); }
  int64_t start(Words part) const { return part.data() - words_.data(); }
  uint64_t positions() const { return (uint64_t{1} << position_bits_) - 1; }

  Bounds make_keys(Words part) const {
    const Line<T> line = line_;  // A copy cannot alias the words.
    Bounds bounds;
    for (int64_t position = start(part); uint64_t& word : part) {
      word = line.key(position++);
      bounds = {std::min(bounds.least, word), std::max(bounds.most, word)};
    }
    return bounds;
  }

  void choose_bits(Bounds bounds) {
    least_ = bounds.least;
    lost_bits_ = std::max(0, position_bits_ - std::countl_zero(bounds.most - bounds.least));
  }

  void pack(Words part) const {
    for (uint64_t position = start(part), least = least_; uint64_t& word : part)
      word = (word - least) >> lost_bits_ << position_bits_ | position++;
  }

  void finish(Words part) const {
    constexpr size_t kLeastForVectors = 32;
    if (part.size() < kLeastForVectors) {
      std::ranges::sort(part);
    } else {
      per_thread<hwy::Sorter>()(part.data(), part.size(), hwy::SortAscending());
    }
    const Line<T> line = line_;
    const uint64_t mask = positions();
    const int64_t rank = start(part), count = std::min(std::ssize(part), line.count - rank);
    const auto entry = [&](uint64_t word) { return line.entry(word & mask); };
    for (auto first = part.begin(); lost_bits_ > 0 && first < part.begin() + count;) {
      const auto last = std::find_if(first + 1, part.end(), [&](uint64_t word) { return (word ^ *first) > mask; });
      if (last - first > 1 && !std::ranges::is_sorted(first, last, {}, entry))
        std::ranges::sort(first, last, {}, entry);
      first = last;
    }
    for (int64_t i = 0; i < count; ++i) line.give(rank + i, part[i] & mask);
  }

  const Line<T>& line_;
  const Words words_;
  const int position_bits_;
  int lost_bits_ = 0;
  uint64_t least_ = 0;
};

template <class T>
void sort_range(const Sort& sort, ArrayRef<Buffer> buffers, int64_t first, int64_t end, int64_t threads) {
  const bool selects = sort.count <= sort.length / kShareToSelect, is_whole = sort.count == sort.length;
  const memory::Block scratch(selects || is_whole ? 0 : sort.length * static_cast<int64_t>(sizeof(uint64_t)));
  for (int64_t number = first; number < end; ++number) {
    const Line<T> line{
        .elements = static_cast<const T*>(buffers[0].data) + start_of(number, sort.batch, sort.strides),
        .length = sort.length,
        .stride = sort.strides[sort.batch.size()],
        .flip = sort.descending ? ~uint64_t{0} : 0,
        .count = sort.count,
        .order = static_cast<int64_t*>(buffers[1].data) + number * sort.count,
        .sorted = sort.gives_elements ? static_cast<T*>(buffers[2].data) + number * sort.count : nullptr};
    if (selects) {
      select_first(line);
      continue;
    }
    LineSorter sorter(line, Words(static_cast<uint64_t*>(is_whole ? line.order : scratch.data()), sort.length));
    threads > 1 ? sorter.run_on(threads) : sorter.run();
  }
}

}  // namespace

void sort_lines(const Sort& sort, ArrayRef<Buffer> buffers) {
  ASTERN_ASSERT(buffers.size() == (sort.gives_elements ? 3 : 2) && sort.length > 0);
  if (sort.count == 0) return;
  const int64_t lines = checked_numel(sort.batch, "sort");
  const int64_t threads = std::min<int64_t>(sort.length / (4 * kSortedPerTask), usable_threads());
  visit_wide_dtype(sort.dtype, [&]<class T>(T /*zero*/) {
    if (2 * lines <= threads) return sort_range<T>(sort, buffers, 0, lines, threads);
    share_lines(lines, std::max<int64_t>(kSortedPerTask / sort.length, 1),
                [&](int64_t first, int64_t end) { sort_range<T>(sort, buffers, first, end, 1); });
  });
}

}  // namespace astern::kernels::cpu
