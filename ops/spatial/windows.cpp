#include "ops/spatial/windows.h"

#include <numeric>
#include <utility>

#include "dispatch/prim.h"
#include "engine/creation.h"
#include "ops/common/shapes.h"

namespace astern::ops {
namespace {

constexpr int64_t kMostUnrolledTaps = 32;

Dims padded_sizes(Dims leading, const SlidingWindows& slidings) {
  for (const SlidingWindow& sliding : slidings) leading.push_back(sliding.padding + sliding.size + sliding.overhang());
  return leading;
}

// The windows over a layout that includes the padding.
Layout window_layout(const Layout& padded, const SlidingWindows& slidings) {
  const size_t first = padded.sizes.size() - slidings.size();
  Layout windows = padded;
  for (size_t d = 0; d < slidings.size(); ++d) {
    const SlidingWindow& sliding = slidings[d];
    const int64_t unit = padded.strides[first + d];
    windows.sizes[first + d] = sliding.kernel;
    windows.strides[first + d] = sliding.kernel > 1 ? unit * sliding.dilation : 0;
    windows.sizes.push_back(sliding.count);
    windows.strides.push_back(sliding.count > 1 ? unit * sliding.stride : 0);
  }
  checked_numel(windows.sizes, "windows");
  return windows;
}

}  // namespace

SlidingWindows slide(std::string_view op, IntArrayRef sizes, const WindowOptions& options) {
  const int64_t rank = std::ssize(sizes);
  const Dims kernel = for_each_dim(op, "the kernel's size", options.kernel, rank, 1);
  const Dims stride = for_each_dim(op, "stride", options.stride, rank, 1);
  const Dims padding = for_each_dim(op, "padding", options.padding, rank, 0);
  const Dims dilation = for_each_dim(op, "dilation", options.dilation, rank, 1);
  SlidingWindows slidings;
  for (int64_t d = 0; d < rank; ++d) {
    SlidingWindow sliding{sizes[d], 0, kernel[d], stride[d], padding[d], dilation[d]};
    const int64_t room = sizes[d] + 2 * padding[d] - sliding.span() + (options.ceil_mode ? stride[d] - 1 : 0);
    if (room < 0) {
      fail("{}: a kernel of {} with dilation {} does not fit in {} with padding {}", op, kernel, dilation, sizes,
           padding);
    }
    sliding.count = room / stride[d] + 1;
    if (options.ceil_mode && (sliding.count - 1) * stride[d] >= sizes[d] + padding[d]) --sliding.count;
    slidings.push_back(sliding);
  }
  return slidings;
}

void check_windows(std::string_view op, IntArrayRef leading, const SlidingWindows& slidings) {
  checked_numel(padded_sizes(leading, slidings), op);
  Dims sizes = leading;
  sizes.append(per_axis(slidings, &SlidingWindow::kernel));
  sizes.append(per_axis(slidings, &SlidingWindow::count));
  checked_numel(sizes, op);
}

SlidingWindows slide_pool(std::string_view op, const Tensor& x, int64_t rank, WindowOptions options) {
  check_images(op, x, rank);
  if (options.stride.empty()) options.stride = options.kernel;
  SlidingWindows slidings = slide(op, spatial_sizes(x, rank), options);
  if (std::ranges::any_of(slidings,
                          [](const SlidingWindow& sliding) { return sliding.padding > sliding.kernel / 2; })) {
    fail("{}: padding of {} is more than half of a kernel of {}", op, options.padding, options.kernel);
  }
  check_windows(op, x.sizes().slice(0, x.dim() - rank), slidings);
  return slidings;
}

Dims per_axis(const SlidingWindows& slidings, int64_t SlidingWindow::* field) {
  Dims values;
  for (const SlidingWindow& sliding : slidings) values.push_back(sliding.*field);
  return values;
}

Tensor windows_of(const Tensor& x, const SlidingWindows& slidings, const Scalar& fill) {
  Dims margins;
  for (size_t d = slidings.size(); d-- > 0;) margins.append({slidings[d].padding, slidings[d].overhang()});
  const bool is_padded = std::ranges::any_of(margins, [](int64_t margin) { return margin > 0; });
  const Array padded = array_of(is_padded ? constant_pad_nd(x, margins, fill) : x);
  return wrap(padded.view(window_layout(padded.layout(), slidings)));
}

Tensor add_windows(const Tensor& windows, const SlidingWindows& slidings) {
  const int64_t first = windows.dim() - 2 * std::ssize(slidings);
  const Dims sizes = padded_sizes(windows.sizes().slice(0, first), slidings);
  Dims order = windows.strides().slice(0, first);
  order.append(windows.strides().slice(first + slidings.size()));
  const Array sums =
      array_of(constant_tensor(0, windows.dtype(), Layout::ordered_like(sizes, IntArrayRef(order)), windows.device()));
  const Array places = sums.view(window_layout(sums.layout(), slidings));
  if (std::ranges::all_of(slidings, &SlidingWindow::is_disjoint)) {
    prim::map_into(places, Op::kAdd, sums.dtype(), {&places, &array_of(windows)});
  } else if (const std::vector<Tensor> taps = few_taps(windows, std::ssize(slidings)); !taps.empty()) {
    const std::vector<Tensor> targets = few_taps(wrap(places), std::ssize(slidings));
    for (size_t i = 0; i < taps.size(); ++i)
      prim::map_into(array_of(targets[i]), Op::kAdd, sums.dtype(), {&array_of(targets[i]), &array_of(taps[i])});
  } else {
    prim::scatter_into(sums, places.layout(), Array::number(0), array_of(windows), prim::Scatter::kAdd);
  }
  Layout inside = sums.layout();
  for (int64_t d = 0; d < std::ssize(slidings); ++d) {
    inside = narrowed(std::move(inside), first + d, slidings[d].padding, slidings[d].size);
  }
  return wrap(sums.view(std::move(inside)));
}

std::vector<Tensor> few_taps(const Tensor& windows, int64_t rank) {
  const int64_t first = windows.dim() - 2 * rank;
  if (checked_numel(windows.sizes().slice(first, rank), "windows") > kMostUnrolledTaps) return {};
  std::vector<Tensor> taps{windows};
  for (int64_t d = 0; d < rank; ++d) {
    for (const Tensor& outer : std::exchange(taps, {})) {
      for (Tensor& tap : outer.unbind(first)) taps.push_back(std::move(tap));
    }
  }
  return taps;
}

Dims tap_dims(const Tensor& windows, int64_t rank) {
  Dims dims(rank);
  std::iota(dims.begin(), dims.end(), windows.dim() - 2 * rank);
  return dims;
}

}  // namespace astern::ops
