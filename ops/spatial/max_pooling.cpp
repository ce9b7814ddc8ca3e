// An index here is a row-major position within one channel.
#include <tuple>

#include "astern/engine/ops/pooling.h"
#include "dispatch/prim.h"
#include "dispatch/tape.h"
#include "ops/common/autocast.h"
#include "ops/common/fused_formula.h"
#include "ops/common/shapes.h"
#include "ops/indexing/gather_scatter.h"
#include "ops/reductions/reduction.h"
#include "ops/spatial/adaptive.h"

namespace astern {

using namespace ops;

namespace {

Scalar lowest(Dtype dtype) { return identity_of(Reducer::kMax, dtype); }

struct Windows {
  Tensor values;   // `[..., kernels..., counts...]`, with the lowest value where there is no element.
  Dims steps;      // The difference between neighbouring taps' indices, along each dimension.
  Tensor starts;   // The index that each window's tap 0 would have, even where that tap is padding.
  Tensor skipped;  // The offset from tap 0 to the first real element, which is chosen if none exceeds the lowest value.
};

// Returns each window's maximum, and the offset of its index from that of tap 0.
std::pair<Tensor, Tensor> choose_tap_by_tap(const std::vector<Tensor>& taps, const Layout& kernel, Tensor distance) {
  Tensor best = full({}, lowest(taps[0].dtype()), taps[0].options());
  for (int64_t tap = 0; tap < std::ssize(taps); ++tap) {
    int64_t offset = 0;
    for (int64_t d = kernel.dim() - 1, rest = tap; d >= 0; rest /= kernel.sizes[d--]) {
      offset += rest % kernel.sizes[d] * kernel.strides[d];
    }
    const Tensor wins = (taps[tap] > best) | taps[tap].isnan();
    best = where(wins, taps[tap], best);
    distance = where(wins, offset, distance);
  }
  return {best, distance};
}

// Returns only the offset of each window's maximum from tap 0.
Tensor choose_by_reduction(const Windows& windows, const Layout& kernel) {
  const Tensor& values = windows.values;
  const Dims dims = tap_dims(values, kernel.dim());
  Tensor offsets = wrap(prim::positions(kernel.sizes, kernel.strides, values.device()));
  for (int64_t d = 0; d < kernel.dim(); ++d) offsets = offsets.unsqueeze(-1);
  // The lowest rank wins: NaNs from the last, then the largest elements from the first.
  const Tensor is_best = (values == values.amax(dims, true)) & (values > lowest(values.dtype()));
  const Tensor rank = where(values.isnan(), -1 - offsets, where(is_best, offsets, INT64_MAX)).amin(dims);
  return where(rank < 0, -1 - rank, where(rank == INT64_MAX, windows.skipped, rank));
}

// The values and their indices, which are int32 if they fit: that halves the work on them.
std::vector<Tensor> choose(const Tensor& x, const Windows& windows) {
  const int64_t rank = std::ssize(windows.steps);
  const Layout kernel{spatial_sizes(windows.values, 2 * rank).slice(0, rank), windows.steps};
  const int64_t reach = checked_numel(spatial_sizes(x, rank), "max_pool") + kernel.span();
  const Dtype index_type = reach <= INT32_MAX ? kInt32 : kInt64;
  Tensor best, indices;
  if (const std::vector<Tensor> taps = few_taps(windows.values, rank); !taps.empty()) {
    std::tie(best, indices) = choose_tap_by_tap(taps, kernel, windows.skipped.to(index_type));
    indices = indices + windows.starts.to(index_type);
  } else {
    indices = choose_by_reduction(windows, kernel) + windows.starts;
    best = x.flatten(-rank).gather(-1, indices.flatten(-rank)).view(indices.sizes());
  }
  return {laid_out_like(best, x, rank), laid_out_like(indices.to(index_type), x, rank)};
}

std::vector<Tensor> choose(const Tensor& x, const SlidingWindows& slidings) {
  const int64_t rank = std::ssize(slidings);
  const Dims pitches = Layout::contiguous(spatial_sizes(x, rank)).strides;
  Windows windows{windows_of(x, slidings, lowest(x.dtype())), {}, number(0), x.new_zeros({}, kInt64)};
  for (int64_t d = 0; d < rank; ++d) {
    const SlidingWindow& sliding = slidings[d];
    const Tensor start = counting_along(sliding.count, d, rank, x.device()) * sliding.stride - sliding.padding;
    windows.steps.push_back(sliding.kernel > 1 ? sliding.dilation * pitches[d] : 0);
    windows.starts = windows.starts + start * pitches[d];
    if (sliding.padding == 0) continue;
    windows.skipped = windows.skipped + where(start < 0, start.remainder(sliding.dilation) - start, 0) * pitches[d];
  }
  return choose(x, windows);
}

std::vector<Tensor> choose(const Tensor& x, const Axes<AdaptiveWindows>& axes) {
  const int64_t rank = std::ssize(axes), first = x.dim() - rank;
  Windows windows{x, Layout::contiguous(spatial_sizes(x, rank)).strides, number(0), x.new_zeros({}, kInt64)};
  for (int64_t d = 0; d < rank; ++d) {
    const int64_t dim = first + 2 * d;
    windows.values = gather_taps(windows.values, dim, axes[d].taps(x.dtype(), x.device()), lowest(x.dtype()))
                         .movedim(dim, first + d);
    windows.starts =
        windows.starts + axes[d].starts(x.device()).view(sizes_along(Dims(rank, axes[d].count), d)) * windows.steps[d];
  }
  return choose(x, windows);
}

// Whether the windows cover each element once, two at a time along a row. A back end can repeat a value for two lanes.
bool tile_in_pairs(const SlidingWindows& slidings) {
  const auto tiles = [](const SlidingWindow& s) {
    return s.stride == s.kernel && s.span() == s.kernel && s.padding == 0 && s.size == s.count * s.kernel;
  };
  return slidings.back().kernel == 2 && std::ranges::all_of(slidings, tiles);
}

// Each element's window is found by broadcasting.
Tensor gradient_of_tiling(const Tensor& grad, const Tensor& indices, const SlidingWindows& slidings) {
  const Dims plane = per_axis(slidings, &SlidingWindow::size);
  Dims tiles, pooled = grad.sizes().slice(0, grad.dim() - slidings.size());
  for (const SlidingWindow& sliding : slidings) {
    tiles.append({sliding.count, sliding.kernel});
    pooled.append({sliding.count, 1});
  }
  const Tensor numbers =
      counting_along(checked_numel(plane, "max_pool"), 0, 1, grad.device()).to(indices.dtype()).view(tiles);
  return where(indices.contiguous().view(pooled) == numbers, grad.contiguous().view(pooled), 0)
      .reshape(with_spatial_sizes(grad, plane));
}

// Each input element reads from the only window that could have chosen it. So nothing is scattered, and later ops can
// fuse with this one.
Tensor gradient_of_disjoint(const Tensor& grad, const Tensor& indices, const SlidingWindows& slidings) {
  const int64_t rank = std::ssize(slidings);
  const ImageOrder order(indices, rank);
  if (order.trailing == 0 && tile_in_pairs(slidings)) return gradient_of_tiling(grad, indices, slidings);
  Tensor owners = number(0);
  for (int64_t d = 0; d < rank; ++d) {
    const SlidingWindow& sliding = slidings[d];
    const Tensor window =
        div(counting_along(sliding.size, d, rank, grad.device()) + sliding.padding, sliding.stride, "trunc");
    owners = owners * sliding.count + window.clamp_max(sliding.count - 1);
  }
  const int64_t dim = order.pixel_dim(grad);
  const auto of_owner = [&](const Tensor& pooled) { return order.pixels(pooled).index_select(dim, owners.flatten()); };
  const Tensor numbers = counting_along(owners.numel(), 0, 1 + order.trailing, grad.device()).to(indices.dtype());
  return order.leave(where(of_owner(indices) == numbers, of_owner(grad), 0).unflatten(dim, owners.sizes()));
}

Partial max_partial(const Tensor& x, const Tensor& indices, const SlidingWindows& slidings) {
  constexpr auto gradient = [](const Tensor& grad, const Tensor& indices, IntArrayRef slidings) {
    return gradient_of_disjoint(grad, indices, as_axes<SlidingWindow>(slidings));
  };
  return wrt<"windows">(x, fused_formula(gradient), indices, as_attributes(slidings));
}

Partial max_partial(const Tensor& x, const Tensor& indices, int64_t rank) {
  constexpr auto gradient = [](const Tensor& grad, const Tensor& indices, IntArrayRef sizes, int64_t rank) {
    const ImageOrder order(indices, rank);
    Tensor sums = order.zeros(sizes, grad.options());
    order.pixels(sums).scatter_add_(order.pixel_dim(grad), order.pixels(indices), order.pixels(grad));
    return sums;
  };
  return wrt<"sizes", "rank">(x, gradient, indices, x.sizes(), rank);
}

using Pooled = std::tuple<Tensor, Tensor>;

Pooled with_int64_indices(const Pooled& pooled) { return {std::get<0>(pooled), std::get<1>(pooled).to(kInt64)}; }

template <class Axis>
Pooled pool(const char* name, const Tensor& x, Axes<Axis> axes) {
  if (axes.size() == 1) {  // As in LibTorch, a signal is pooled as an image of one row.
    axes.insert_at(0, {});
    const auto [values, indices] = pool(name, x.unsqueeze(-2), axes);
    return {values.squeeze(-2), indices.squeeze(-2)};
  }
  constexpr auto value = [](const Tensor& x, IntArrayRef axes) { return choose(x, as_axes<Axis>(axes)); };
  const dispatch::Tape::Stretch in_range(dispatch::Tape::Stretch::kInRange);
  const std::vector<Tensor> chosen = fused(value, x.detach(), as_attributes(axes));
  const auto finish = [&](const Partial& partial) -> Pooled {
    return {differentiable(name, array_of(chosen[0]), partial), chosen[1]};
  };
  if constexpr (std::is_same_v<Axis, SlidingWindow>) {
    constexpr int64_t kFewTaps = 16;  // With more, most of the gradient is zeros, and a scatter is quicker.
    if (std::ranges::all_of(axes, &SlidingWindow::is_disjoint) &&
        checked_numel(per_axis(axes, &SlidingWindow::kernel), name) <= kFewTaps)
      return finish(max_partial(x, chosen[1], axes));
  }
  return finish(max_partial(x, chosen[1], std::ssize(axes)));
}

// Dilation can step over all of a short dimension.
bool has_empty_window(const SlidingWindow& sliding) {
  if (sliding.dilation <= sliding.size) return false;
  for (int64_t i = 0; i < sliding.count && i * sliding.stride < sliding.padding; ++i) {
    const int64_t behind = (sliding.padding - i * sliding.stride) % sliding.dilation;
    if (behind > 0 && sliding.dilation - behind >= sliding.size) return true;
  }
  return false;
}

Pooled max_pool(std::string_view op, const Tensor& x, int64_t rank, const WindowOptions& options) {
  const SlidingWindows slidings = slide_pool(op, x, rank, options);
  if (x.dtype() == kBool) fail("{}: does not take bools. Convert them with to(kUInt8)", op);
  if (std::ranges::any_of(slidings, has_empty_window)) {
    fail("{}: with dilation {}, a window holds nothing but padding of shape {}", op, options.dilation, x.sizes());
  }
  return pool(rank == 3 ? "MaxPool3DWithIndicesBackward0" : "MaxPool2DWithIndicesBackward0", x, slidings);
}

Pooled adaptive_max_pool(std::string_view op, const Tensor& x, int64_t rank, IntArrayRef output_size) {
  const Axes<AdaptiveWindows> axes = adapt(op, x, rank, output_size);
  const char* name = rank == 3 ? "AdaptiveMaxPool3DBackward0" : "AdaptiveMaxPool2DBackward0";
  const std::optional<SlidingWindows> slidings = as_slidings(axes);
  return with_int64_indices(slidings ? pool(name, x, *slidings) : pool(name, x, axes));
}

Tensor max_unpool(const char* name, std::string_view op, const Tensor& x, const Tensor& indices, int64_t rank,
                  IntArrayRef output_size) {
  check_images(op, x, rank);
  if (array_of(indices, op).dtype() != kInt64 || indices.sizes() != x.sizes()) {
    fail("{}: expected int64 indices of shape {}, but got {} of shape {}", op, x.sizes(), indices.dtype(),
         indices.sizes());
  }
  const ImageOrder order(x, rank);
  const Tensor whole = order.zeros(with_spatial_sizes(x, output_sizes(op, x, output_size, rank, 0)), x.options());
  const Tensor places =
      wrap(checked_indices(Op::kCheckIndex, array_of(indices), {op, whole.flatten(-rank).sizes(), x.dim() - rank}));
  order.pixels(whole).scatter_(order.pixel_dim(x), order.pixels(places), order.pixels(x.detach()));
  constexpr auto gradient = [](const Tensor& grad, const Tensor& indices, int64_t rank) {
    return grad.flatten(-rank).gather(-1, indices.flatten(-rank)).view(indices.sizes());
  };
  return differentiable(name, array_of(whole), {wrt<"rank">(x, gradient, indices, rank)});
}

}  // namespace

Tensor max_pool1d(const Tensor& x, IntArrayRef kernel_size, IntArrayRef stride, IntArrayRef padding,
                  IntArrayRef dilation, bool ceil_mode) {
  return std::get<0>(max_pool("max_pool1d", x, 1, {kernel_size, stride, padding, dilation, ceil_mode}));
}

Tensor max_pool2d(const Tensor& x, IntArrayRef kernel_size, IntArrayRef stride, IntArrayRef padding,
                  IntArrayRef dilation, bool ceil_mode) {
  return std::get<0>(max_pool("max_pool2d", x, 2, {kernel_size, stride, padding, dilation, ceil_mode}));
}

Tensor max_pool3d(const Tensor& x, IntArrayRef kernel_size, IntArrayRef stride, IntArrayRef padding,
                  IntArrayRef dilation, bool ceil_mode) {
  if (const Caster cast{"max_pool3d", x}) return max_pool3d(cast(x), kernel_size, stride, padding, dilation, ceil_mode);
  return std::get<0>(max_pool("max_pool3d", x, 3, {kernel_size, stride, padding, dilation, ceil_mode}));
}

Pooled max_pool1d_with_indices(const Tensor& x, IntArrayRef kernel_size, IntArrayRef stride, IntArrayRef padding,
                               IntArrayRef dilation, bool ceil_mode) {
  return with_int64_indices(max_pool("max_pool1d", x, 1, {kernel_size, stride, padding, dilation, ceil_mode}));
}

Pooled max_pool2d_with_indices(const Tensor& x, IntArrayRef kernel_size, IntArrayRef stride, IntArrayRef padding,
                               IntArrayRef dilation, bool ceil_mode) {
  return with_int64_indices(max_pool("max_pool2d", x, 2, {kernel_size, stride, padding, dilation, ceil_mode}));
}

Pooled max_pool3d_with_indices(const Tensor& x, IntArrayRef kernel_size, IntArrayRef stride, IntArrayRef padding,
                               IntArrayRef dilation, bool ceil_mode) {
  return with_int64_indices(max_pool("max_pool3d", x, 3, {kernel_size, stride, padding, dilation, ceil_mode}));
}

Pooled adaptive_max_pool1d(const Tensor& x, IntArrayRef output_size) {
  return adaptive_max_pool("adaptive_max_pool1d", x, 1, output_size);
}

Pooled adaptive_max_pool2d(const Tensor& x, IntArrayRef output_size) {
  return adaptive_max_pool("adaptive_max_pool2d", x, 2, output_size);
}

Pooled adaptive_max_pool3d(const Tensor& x, IntArrayRef output_size) {
  return adaptive_max_pool("adaptive_max_pool3d", x, 3, output_size);
}

Tensor max_unpool2d(const Tensor& x, const Tensor& indices, IntArrayRef output_size) {
  if (const Caster cast{"max_unpool2d", x}) return max_unpool2d(cast(x), indices, output_size);
  return max_unpool("MaxUnpool2DBackward0", "max_unpool2d", x, indices, 2, output_size);
}

Tensor max_unpool3d(const Tensor& x, const Tensor& indices, IntArrayRef output_size, IntArrayRef stride,
                    IntArrayRef padding) {
  if (const Caster cast{"max_unpool3d", x}) return max_unpool3d(cast(x), indices, output_size, stride, padding);
  for_each_dim("max_unpool3d", "stride", stride, 3, 1);
  for_each_dim("max_unpool3d", "padding", padding, 3, 0);
  return max_unpool("MaxUnpool3DBackward0", "max_unpool3d", x, indices, 3, output_size);
}

}  // namespace astern
