#include "kernels/reference/lines.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

#include "core/checked.h"
#include "core/visit_dtype.h"
#include "kernels/reducer.h"
#include "kernels/reference/ops.h"
#include "kernels/reference/points.h"

namespace astern::kernels::reference {
namespace {

class SortKernel final : public Kernel {
 public:
  explicit SortKernel(Sort sort) : sort_(std::move(sort)) {}

  void run(ArrayRef<Buffer> buffers) const override {
    ASTERN_ASSERT(buffers.size() == (sort_.gives_elements ? 3 : 2) && sort_.count <= sort_.length);
    Dims index(sort_.batch.size());
    int64_t next = 0;
    for_each_point(sort_.batch, ~DimSet{0}, index, [&] {
      const int64_t first = offset_of(index, sort_.strides);
      std::vector<int64_t> order = host_list<int64_t>("sort", sort_.length);
      std::iota(order.begin(), order.end(), 0);
      std::ranges::sort(order, [&](int64_t i, int64_t j) {
        const bool below = is_below(buffers[0], first, i, j), above = is_below(buffers[0], first, j, i);
        if (!below && !above) return i < j;
        return sort_.descending ? above : below;
      });
      for (int64_t i = 0; i < sort_.count; ++i, ++next) {
        element<int64_t>(buffers[1], next) = order[i];
        if (!sort_.gives_elements) continue;
        visit_wide_dtype(sort_.dtype, [&]<class T>(T /*zero*/) {
          element<T>(buffers[2], next) = element<T>(buffers[0], first + order[i] * sort_.strides.back());
        });
      }
    });
  }

 private:
  bool is_below(const Buffer& elements, int64_t first, int64_t i, int64_t j) const {
    const int64_t stride = sort_.strides[sort_.batch.size()];
    return visit_wide_dtype(sort_.dtype, [&]<class T>(T /*zero*/) {
      const T a = element<T>(elements, first + i * stride), b = element<T>(elements, first + j * stride);
      return a < b || (!std::isnan(a) && std::isnan(b));
    });
  }

  Sort sort_;
};

class ScanKernel final : public Kernel {
 public:
  explicit ScanKernel(Scan scan)
      : scan_(std::move(scan)), accumulator_(accumulator_dtype(scan_.reducer, scan_.dtype)) {}

  void run(ArrayRef<Buffer> buffers) const override {
    ASTERN_ASSERT(buffers.size() == (scan_.link_strides.empty() ? 2 : 3));
    Dims index(scan_.extents.size());
    for_each_point(scan_.extents, ~(DimSet{1} << scan_.dim), index, [&] { scan_line(buffers, index); });
  }

 private:
  void scan_line(ArrayRef<Buffer> buffers, Dims index) const {
    const Dims result_strides = Layout::contiguous(scan_.extents).strides;
    const int64_t length = scan_.extents[scan_.dim];
    Value total;
    for (int64_t step = 0; step < length; ++step) {
      const int64_t position = scan_.reversed ? length - 1 - step : step;
      if (step > 0 && !scan_.link_strides.empty()) {
        index[scan_.dim] = scan_.reversed ? position : position - 1;
        total = apply(Op::kMul, accumulator_, total, load(buffers[1], offset_of(index, scan_.link_strides)));
      }
      index[scan_.dim] = position;
      const Value term = load(buffers[0], offset_of(index, scan_.strides));
      total = step == 0 ? term : apply(combining_op(scan_.reducer), accumulator_, total, term);
      visit_wide_dtype(scan_.dtype, [&]<class T>(T /*zero*/) {
        element<T>(buffers.back(), offset_of(index, result_strides)) =
            convert(total, accumulator_, scan_.dtype).as<T>();
      });
    }
  }

  Value load(const Buffer& buffer, int64_t offset) const {
    const Value value =
        visit_wide_dtype(scan_.dtype, [&]<class T>(T /*zero*/) { return Value(element<T>(buffer, offset)); });
    return convert(value, scan_.dtype, accumulator_);
  }

  Scan scan_;
  Dtype accumulator_;
};

}  // namespace

std::unique_ptr<const Kernel> make_kernel(const Sort& sort) { return std::make_unique<SortKernel>(sort); }
std::unique_ptr<const Kernel> make_kernel(const Scan& scan) { return std::make_unique<ScanKernel>(scan); }

}  // namespace astern::kernels::reference
