// Ops that move parts of an image to and from its channels.
#include "astern/engine/ops/convolution.h"
#include "astern/engine/ops/resizing.h"
#include "ops/common/shapes.h"
#include "ops/spatial/windows.h"

namespace astern {

using namespace ops;

namespace {

Tensor to_columns(const Tensor& x, const SlidingWindows& slidings) {
  return wrap(packed(array_of(windows_of(x, slidings, 0)))).flatten(-2).flatten(-4, -2);
}

Tensor from_columns(const Tensor& x, const SlidingWindows& slidings) {
  const int64_t height = slidings[0].kernel, width = slidings[1].kernel;
  const Tensor windows = x.unflatten(-2, {x.size(-2) / (height * width), height, width})
                             .unflatten(-1, per_axis(slidings, &SlidingWindow::count));
  return wrap(packed(array_of(add_windows(windows, slidings))));
}

// Each dimension of the small image, and the factor by which it is enlarged.
struct Enlargement {
  static constexpr engine::AttributeInfo kFields[]{{"size"}, {"factor"}};

  int64_t size, factor;
};
using Enlargements = Axes<Enlargement>;

// Views of the large and the small images, both as `[..., channels, factor, factor, height, width]`.
Tensor blocks_of_large(const Tensor& x, const Enlargements& axes) {
  return x.unflatten(-2, {axes[0].size, axes[0].factor})
      .unflatten(-1, {axes[1].size, axes[1].factor})
      .movedim({-3, -1}, {-4, -3});
}
Tensor blocks_of_small(const Tensor& x, int64_t factor) {
  return x.unflatten(-3, {x.size(-3) / (factor * factor), factor, factor});
}

Tensor new_images(const Tensor& model, IntArrayRef sizes) {
  return empty(with_spatial_sizes(model, sizes), model.options(), format_of(array_of(model).layout()));
}

Tensor to_pixels(const Tensor& x, const Enlargements& axes) {
  const int64_t factor = axes[0].factor;
  Tensor large = new_images(x, {x.size(-3) / (factor * factor), axes[0].size * factor, axes[1].size * factor});
  blocks_of_large(large, axes).copy_(blocks_of_small(x, factor));
  return large;
}

Tensor from_pixels(const Tensor& x, const Enlargements& axes) {
  const int64_t factor = axes[0].factor;
  Tensor small = new_images(x, {x.size(-3) * factor * factor, axes[0].size, axes[1].size});
  blocks_of_small(small, factor).copy_(blocks_of_large(x, axes));
  return small;
}

void check_shuffle(std::string_view op, const Tensor& x, int64_t factor) {
  if (array_of(x, op).dim() < 3) fail("{}: expected [..., channels, height, width], but got shape {}", op, x.sizes());
  for_each_dim(op, "the factor", factor, 1, 1);
}

}  // namespace

Tensor im2col(const Tensor& x, IntArrayRef kernel_size, IntArrayRef dilation, IntArrayRef padding, IntArrayRef stride) {
  check_images("im2col", x, 2);
  const SlidingWindows slidings = slide("im2col", spatial_sizes(x, 2), {kernel_size, stride, padding, dilation});
  check_windows("im2col", x.sizes().slice(0, x.dim() - 2), slidings);
  return linear_map<to_columns, from_columns>("Im2ColBackward0", x, slidings);
}

Tensor col2im(const Tensor& x, IntArrayRef output_size, IntArrayRef kernel_size, IntArrayRef dilation,
              IntArrayRef padding, IntArrayRef stride) {
  check_images("col2im", x, 1);
  const Dims sizes = for_each_dim("col2im", "output_size", output_size, 2, 1);
  const SlidingWindows slidings = slide("col2im", sizes, {kernel_size, stride, padding, dilation});
  const int64_t taps = checked_numel(per_axis(slidings, &SlidingWindow::kernel), "col2im");
  const int64_t windows = checked_numel(per_axis(slidings, &SlidingWindow::count), "col2im");
  if (x.size(-2) % taps != 0 || x.size(-1) != windows) {
    fail("col2im: for images of {} and a kernel of {}, expected [..., channels * {}, {}], but got shape {}", sizes,
         kernel_size, taps, windows, x.sizes());
  }
  Dims leading = x.sizes().slice(0, x.dim() - 1);
  leading.back() /= taps;
  check_windows("col2im", leading, slidings);
  return linear_map<from_columns, to_columns>("Col2ImBackward0", x, slidings);
}

Tensor pixel_shuffle(const Tensor& x, int64_t upscale_factor) {
  check_shuffle("pixel_shuffle", x, upscale_factor);
  if (x.size(-3) % (upscale_factor * upscale_factor) != 0) {
    fail("pixel_shuffle: the channels of shape {} are no multiple of {} squared", x.sizes(), upscale_factor);
  }
  const Enlargements axes{{x.size(-2), upscale_factor}, {x.size(-1), upscale_factor}};
  return linear_map<to_pixels, from_pixels>("PixelShuffleBackward0", x, axes);
}

Tensor pixel_unshuffle(const Tensor& x, int64_t downscale_factor) {
  check_shuffle("pixel_unshuffle", x, downscale_factor);
  if (x.size(-2) % downscale_factor != 0 || x.size(-1) % downscale_factor != 0) {
    fail("pixel_unshuffle: the height and width of shape {} are not both multiples of {}", x.sizes(), downscale_factor);
  }
  const Enlargements axes{{x.size(-2) / downscale_factor, downscale_factor},
                          {x.size(-1) / downscale_factor, downscale_factor}};
  return linear_map<from_pixels, to_pixels>("PixelUnshuffleBackward0", x, axes);
}

}  // namespace astern
