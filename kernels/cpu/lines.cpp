#include "kernels/cpu/lines.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <type_traits>
#include <utility>
#include <vector>

#include "core/checked.h"
#include "core/visit_dtype.h"
#include "kernels/cpu/parallel.h"
#include "kernels/divide_up.h"

namespace astern::kernels::cpu {
namespace {

constexpr int64_t kSortedPerTask = 1 << 11;
constexpr int64_t kScannedPerTask = 1 << 15;

// How many lines a scan advances together. When it runs along an outer dimension, that makes use of whole cache lines.
constexpr int64_t kMostAbreast = 64;
constexpr int64_t kRowsAbreast = 4;

// Calls `work(first, end)` on runs of at most `each` lines.
void share_lines(int64_t lines, int64_t each, FunctionRef<void(int64_t, int64_t)> work) {
  parallel_for(divide_up(lines, each), usable_threads(),
               [&](int64_t task) { work(task * each, std::min(lines, (task + 1) * each)); });
}

// The offset of a line's first element. `line` counts through `batch` in row-major order.
int64_t start_of(int64_t line, const Dims& batch, const Dims& strides) {
  int64_t offset = 0;
  for (size_t d = batch.size(); line > 0 && d-- > 0; line /= batch[d]) offset += line % batch[d] * strides[d];
  return offset;
}

// An integer that sorts as the element should. Both zeros have one key, and so do all NaNs.
template <class T>
int64_t key_of(T element) {
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(element)) return std::numeric_limits<int64_t>::max();
    const auto magnitude = std::bit_cast<int64_t>(std::abs(static_cast<double>(element)));
    return element < 0 ? -magnitude : magnitude;
  } else {
    return element;
  }
}

template <class T, class Total>
Total combine(Reducer reducer, Total total, T element) {
  if (reducer == Reducer::kSum) return total + static_cast<Total>(element);
  if (reducer == Reducer::kProd) return total * static_cast<Total>(element);
  const auto best = static_cast<T>(total);
  const bool stays = (reducer == Reducer::kMax ? best >= element : best <= element) || std::isnan(best);
  return stays ? total : static_cast<Total>(element);
}

template <class T>
class Scanner {
 public:
  Scanner(const Scan& scan, ArrayRef<Buffer> buffers)
      : scan_(scan),
        batch_(scan.extents),
        result_strides_(Layout::contiguous(scan.extents).strides),
        elements_(static_cast<const T*>(buffers[0].data)),
        links_(scan.link_strides.empty() ? nullptr : static_cast<const T*>(buffers[1].data)),
        result_(static_cast<T*>(buffers.back().data)) {
    batch_[scan.dim] = 1;
  }

  void run() const {
    const int64_t abreast = result_strides_[scan_.dim] == 1 ? kRowsAbreast : kMostAbreast;
    const int64_t each = std::max<int64_t>(kScannedPerTask / (abreast * scan_.extents[scan_.dim]), 1) * abreast;
    share_lines(checked_numel(batch_, "scan"), each, [&](int64_t first, int64_t end) {
      for (; first < end; first += abreast) run_abreast(first, std::min(abreast, end - first));
    });
  }

 private:
  struct Line {
    const T* elements;
    const T* links;
    T* result;
    std::conditional_t<std::is_floating_point_v<T>, double, uint64_t> total;
  };

  void run_abreast(int64_t first, int64_t count) const {
    const int64_t length = scan_.extents[scan_.dim], stride = scan_.strides[scan_.dim];
    const int64_t link_stride = links_ ? scan_.link_strides[scan_.dim] : 0, result_stride = result_strides_[scan_.dim];
    const int64_t start = scan_.reversed ? length - 1 : 0, step = scan_.reversed ? -1 : 1;
    const Reducer reducer = scan_.reducer;

    std::array<Line, kMostAbreast> lines;
    for (int64_t j = 0; j < count; ++j) {
      Line& line = lines[j];
      line.elements = elements_ + start_of(first + j, batch_, scan_.strides);
      line.links = links_ ? links_ + start_of(first + j, batch_, scan_.link_strides) : nullptr;
      line.result = result_ + start_of(first + j, batch_, result_strides_);
      line.total = line.result[start * result_stride] = line.elements[start * stride];
    }
    for (int64_t i = start + step; i >= 0 && i < length; i += step) {
      const int64_t link = std::min(i, i - step) * link_stride;
      for (int64_t j = 0; j < count; ++j) {
        Line& line = lines[j];
        line.total =
            combine(reducer, line.links ? line.total * line.links[link] : line.total, line.elements[i * stride]);
        line.result[i * result_stride] = static_cast<T>(line.total);
      }
    }
  }

  const Scan& scan_;
  Dims batch_;  // The extents, with 1 for the scanned one.
  Dims result_strides_;
  const T* elements_;
  const T* links_;
  T* result_;
};

}  // namespace

// Each key is paired with its position, so no two entries are equal, and an unstable sort gives the stable order.
void sort_lines(const Sort& sort, ArrayRef<Buffer> buffers) {
  ASTERN_ASSERT(buffers.size() == (sort.gives_elements ? 3 : 2) && sort.length > 0);
  const int64_t each = std::max<int64_t>(kSortedPerTask / sort.length, 1);
  share_lines(checked_numel(sort.batch, "sort"), each, [&](int64_t first, int64_t end) {
    auto entries = host_list<std::pair<int64_t, int64_t>>("sort", sort.length);
    const auto last_wanted = entries.begin() + sort.count;
    const int64_t stride = sort.strides[sort.batch.size()];
    for (int64_t line = first; line < end; ++line) {
      visit_dtype(sort.dtype, [&]<class T>(T /*zero*/) {
        const T* elements = static_cast<const T*>(buffers[0].data) + start_of(line, sort.batch, sort.strides);
        for (int64_t i = 0; i < sort.length; ++i) {
          const int64_t key = key_of(elements[i * stride]);
          entries[i] = {sort.descending ? ~key : key, i};
        }
      });
      std::nth_element(entries.begin(), last_wanted, entries.end());
      std::sort(entries.begin(), last_wanted);
      int64_t* order = static_cast<int64_t*>(buffers[1].data) + line * sort.count;
      for (int64_t i = 0; i < sort.count; ++i) order[i] = entries[i].second;
      if (!sort.gives_elements) continue;
      visit_dtype(sort.dtype, [&]<class T>(T /*zero*/) {
        const T* elements = static_cast<const T*>(buffers[0].data) + start_of(line, sort.batch, sort.strides);
        T* sorted = static_cast<T*>(buffers[2].data) + line * sort.count;
        for (int64_t i = 0; i < sort.count; ++i) sorted[i] = elements[order[i] * stride];
      });
    }
  });
}

void scan_lines(const Scan& scan, ArrayRef<Buffer> buffers) {
  ASTERN_ASSERT(buffers.size() == (scan.link_strides.empty() ? 2 : 3) && scan.extents[scan.dim] > 0);
  switch (scan.dtype) {
    case kInt64: return Scanner<int64_t>(scan, buffers).run();
    case kFloat32: return Scanner<float>(scan, buffers).run();
    default: ASTERN_ASSERT(scan.dtype == kFloat64); return Scanner<double>(scan, buffers).run();
  }
}

}  // namespace astern::kernels::cpu
