#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <type_traits>

#include "core/check.h"
#include "kernels/cpu/lines.h"

namespace astern::kernels::cpu {
namespace {

constexpr int64_t kScannedPerTask = 1 << 15;

// How many lines advance together. A few hide the time that each step takes. Along an outer dimension, many make use of
// whole cache lines.
constexpr int64_t kMostAbreast = 64;
constexpr int64_t kRowsAbreast = 4;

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
    if (links_ != nullptr)
      return run_with([](Total total, T element, const T* link) { return total * *link + element; });
    switch (scan_.reducer) {
      case Reducer::kSum: return run_with([](Total total, T element, const T*) { return total + element; });
      case Reducer::kProd: return run_with([](Total total, T element, const T*) { return total * element; });
      case Reducer::kMax:
        return run_with([](Total total, T element, const T*) {
          return extreme(static_cast<T>(total), element, std::greater_equal());
        });
      case Reducer::kMin:
        return run_with([](Total total, T element, const T*) {
          return extreme(static_cast<T>(total), element, std::less_equal());
        });
    }
  }

 private:
  using Total = std::conditional_t<std::is_floating_point_v<T>, double, uint64_t>;  // Integers wrap.

  struct Line {
    const T* elements;
    const T* links;
    T* result;
    Total total;
  };

  template <class Stays>
  static Total extreme(T best, T element, Stays stays) {
    return static_cast<Total>(stays(best, element) || std::isnan(best) ? best : element);
  }

  template <class Step>
  void run_with(const Step& step) const {
    const int64_t abreast = result_strides_[scan_.dim] == 1 ? kRowsAbreast : kMostAbreast;
    const int64_t each = std::max<int64_t>(kScannedPerTask / (abreast * scan_.extents[scan_.dim]), 1) * abreast;
    share_lines(checked_numel(batch_, "scan"), each, [&](int64_t first, int64_t end) {
      for (; first < end; first += abreast) {
        const int64_t count = std::min(abreast, end - first);
        if (count == 1) {
          run_abreast<1>(first, std::integral_constant<int64_t, 1>(), step);
        } else if (count == kRowsAbreast) {
          run_abreast<kRowsAbreast>(first, std::integral_constant<int64_t, kRowsAbreast>(), step);
        } else {
          run_abreast<kMostAbreast>(first, count, step);
        }
      }
    });
  }

  // With a count that is a constant, the totals stay in registers.
  template <size_t kRoom, class Count, class Step>
  void run_abreast(int64_t first, Count count, const Step& combine) const {
    const int64_t length = scan_.extents[scan_.dim], stride = scan_.strides[scan_.dim];
    const int64_t link_stride = links_ ? scan_.link_strides[scan_.dim] : 0, result_stride = result_strides_[scan_.dim];
    const int64_t start = scan_.reversed ? length - 1 : 0, step = scan_.reversed ? -1 : 1;

    const int64_t width = count;
    std::array<Line, kRoom> lines;
#pragma GCC unroll 4
    for (int64_t j = 0; j < width; ++j) {
      Line& line = lines[j];
      line.elements = elements_ + start_of(first + j, batch_, scan_.strides);
      line.links = links_ ? links_ + start_of(first + j, batch_, scan_.link_strides) : nullptr;
      line.result = result_ + start_of(first + j, batch_, result_strides_);
      line.total = line.result[start * result_stride] = line.elements[start * stride];
    }
    for (int64_t i = start + step; i >= 0 && i < length; i += step) {
      const int64_t link = std::min(i, i - step) * link_stride;
#pragma GCC unroll 4
      for (int64_t j = 0; j < width; ++j) {
        Line& line = lines[j];
        line.total = combine(line.total, line.elements[i * stride], line.links + link);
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

void scan_lines(const Scan& scan, ArrayRef<Buffer> buffers) {
  ASTERN_ASSERT(buffers.size() == (scan.link_strides.empty() ? 2 : 3) && scan.extents[scan.dim] > 0);
  switch (scan.dtype) {
    case kInt64: return Scanner<int64_t>(scan, buffers).run();
    case kFloat32: return Scanner<float>(scan, buffers).run();
    default: ASTERN_ASSERT(scan.dtype == kFloat64); return Scanner<double>(scan, buffers).run();
  }
}

}  // namespace astern::kernels::cpu
