#include "astern/nn/modules/upsampling.h"

#include <cmath>

#include "astern/engine/ops/pooling.h"
#include "astern/engine/ops/resizing.h"
#include "nn/modules/spatial_module.h"
#include "ops/spatial/spatial.h"

namespace astern::nn {
namespace {

using functional::InterpolateFuncOptions;

Dims new_sizes(const Tensor& input, const InterpolateFuncOptions& options) {
  if (options.size().has_value() == options.scale_factor().has_value())
    fail("interpolate: set exactly one of size and scale_factor");
  const int64_t count = options.size() ? std::ssize(*options.size()) : std::ssize(*options.scale_factor());
  if (engine::array_of(input, "interpolate").dim() != count + 2 || count < 1 || count > 3) {
    fail("interpolate: expected a batch, channels, and 1 to 3 dimensions with a {} each, but got {} for shape {}",
         options.size() ? "size" : "scale_factor", count, input.sizes());
  }
  if (options.size()) return IntArrayRef(*options.size());
  Dims sizes;
  for (const double scale : *options.scale_factor()) {
    const double size = std::floor(static_cast<double>(input.size(2 + std::ssize(sizes))) * scale);
    if (!(size >= 1 && size <= kMostSpatialSize))
      fail("interpolate: cannot scale shape {} by {}", input.sizes(), scale);
    sizes.push_back(static_cast<int64_t>(size));
  }
  return sizes;
}

Tensor upsample(const Tensor& input, const UpsampleOptions& options) {
  InterpolateFuncOptions call;
  call.size(options.size()).scale_factor(options.scale_factor()).align_corners(options.align_corners());
  std::visit([&](auto mode) { call.mode(mode); }, options.mode());
  return functional::interpolate(input, call);
}

template <class T>
void print_list(std::ostream& out, const std::vector<T>& values) {
  out << '[';
  for (size_t i = 0; i < values.size(); ++i) out << (i > 0 ? ", " : "") << values[i];
  out << ']';
}

void print(std::ostream& out, const UpsampleOptions& options) {
  if (options.scale_factor()) {
    print_list(out << "scale_factor=", *options.scale_factor());
  } else {
    print_list(out << "size=", options.size().value_or(std::vector<int64_t>()));
  }
  out << ", mode=" << enumtype::get_enum_name(options.mode());
}

}  // namespace

Tensor functional::interpolate(const Tensor& input, const InterpolateFuncOptions& options) {
  const Dims sizes = new_sizes(input, options);
  const size_t rank = sizes.size();
  std::array<optional<double>, 3> scales;
  if (options.scale_factor() && options.recompute_scale_factor() != true)
    std::ranges::copy(*options.scale_factor(), scales.begin());
  const auto [first, second, third] = scales;

  const auto is = [&]<class Tag>(Tag) { return std::holds_alternative<Tag>(options.mode()); };
  const auto refuse = [&](std::string_view what) {
    fail("interpolate: the mode {} does not take {}", enumtype::get_enum_name(options.mode()), what);
  };
  if (options.antialias() && !is(kBilinear) && !is(kBicubic)) refuse("antialias");
  if (options.align_corners() && (is(kNearest) || is(kNearestExact) || is(kArea))) refuse("align_corners");

  if (is(kArea))
    return std::array{astern::adaptive_avg_pool1d, astern::adaptive_avg_pool2d, astern::adaptive_avg_pool3d}[rank - 1](
        input, sizes);
  if (const bool exact = is(kNearestExact); exact || is(kNearest)) {
    if (rank == 1) return (exact ? _upsample_nearest_exact1d : upsample_nearest1d)(input, sizes, first);
    if (rank == 2) return (exact ? _upsample_nearest_exact2d : upsample_nearest2d)(input, sizes, first, second);
    return (exact ? _upsample_nearest_exact3d : upsample_nearest3d)(input, sizes, first, second, third);
  }

  if (rank != (is(kLinear) ? 1 : is(kTrilinear) ? 3 : 2)) refuse(fmt::format("shape {}", input.sizes()));
  const bool aligned = options.align_corners().value_or(false);
  if (is(kLinear)) return upsample_linear1d(input, sizes, aligned, first);
  if (is(kTrilinear)) return upsample_trilinear3d(input, sizes, aligned, first, second, third);
  const auto bilinear = options.antialias() ? _upsample_bilinear2d_aa : upsample_bilinear2d;
  const auto bicubic = options.antialias() ? _upsample_bicubic2d_aa : upsample_bicubic2d;
  return (is(kBilinear) ? bilinear : bicubic)(input, sizes, aligned, first, second);
}

ASTERN_DEFINE_SPATIAL_MODULE(Upsample, upsample)

}  // namespace astern::nn
