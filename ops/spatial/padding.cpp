// Padding with a tensor's own elements.
#include "astern/engine/ops/resizing.h"
#include "ops/common/autocast.h"
#include "ops/common/shapes.h"
#include "ops/spatial/resampling.h"

namespace astern {

using namespace ops;

namespace {

enum class Mode : int64_t { kReflect, kReplicate, kCircular };

// The nodes' names, by mode and rank. LibTorch does circular padding by writing to slices of a contiguous result.
constexpr const char* kNodeNames[][3] = {
    {"ReflectionPad1DBackward0", "ReflectionPad2DBackward0", "ReflectionPad3DBackward0"},
    {"ReplicationPad1DBackward0", "ReplicationPad2DBackward0", "ReplicationPad3DBackward0"},
    {"torch::autograd::CopySlices", "torch::autograd::CopySlices", "torch::autograd::CopySlices"},
};
// The same for the ops, by which autocast lists them.
constexpr const char* kOpNames[][3] = {{"reflection_pad1d", "reflection_pad2d", "reflection_pad3d"},
                                       {"replication_pad1d", "replication_pad2d", "replication_pad3d"},
                                       {"pad", "pad", "pad"}};

struct Margins {
  static constexpr engine::AttributeInfo kFields[]{{"mode"}, {"size"}, {"padding before"}, {"padding after"}};

  Mode mode;
  int64_t size, before, after;

  int64_t new_size() const { return before + size + after; }
  // The number of elements that remain after negative padding has cropped the dimension.
  int64_t kept() const { return size + std::min<int64_t>(before, 0) + std::min<int64_t>(after, 0); }

  Tensor source_of(const Tensor& position) const {
    if (mode == Mode::kReflect) return (size - 1) - ((size - 1) - position.abs()).abs();
    if (mode == Mode::kReplicate) return position.clamp(0, size - 1);
    const int64_t cropped = std::max<int64_t>(-before, 0);
    return (position - cropped).remainder(kept()) + cropped;
  }

  Taps taps(Dtype /*dtype*/, Device device) const {
    if (before == 0 && after == 0) return {};
    return {size, source_of(counting_along(new_size(), 1, 2, device) - before)};
  }
};

Tensor pad_with_elements(std::string_view op, Mode mode, const Tensor& x, int64_t rank, IntArrayRef padding) {
  if (const Caster cast{kOpNames[static_cast<size_t>(mode)][rank - 1], x})
    return pad_with_elements(op, mode, cast(x), rank, padding);
  check_images(op, x, rank);
  if (std::ssize(padding) != 2 * rank) fail("{}: expected {} amounts of padding, but got {}", op, 2 * rank, padding);
  for_each_dim(op, "padding", padding, 2 * rank, -kMostSpatialSize);
  Axes<Margins> axes;
  Dims sizes;
  for (int64_t d = rank - 1; d >= 0; --d) {
    const Margins margins{mode, x.size(-1 - d), padding[2 * d], padding[2 * d + 1]};
    const int64_t widest = std::max(margins.before, margins.after);
    if (margins.new_size() < (mode == Mode::kCircular ? 0 : 1))
      fail("{}: {} crops all of shape {}", op, padding, x.sizes());
    if (mode == Mode::kReflect && widest >= margins.size) {
      fail("{}: to reflect, padding {} must be less than the sizes of shape {}", op, padding, x.sizes());
    }
    if (mode == Mode::kCircular && widest > margins.kept()) {
      fail("{}: padding {} would wrap around shape {} more than once", op, padding, x.sizes());
    }
    axes.push_back(margins);
    sizes.push_back(margins.new_size());
  }
  checked_numel(with_spatial_sizes(x, sizes), op);
  const bool drops_format = mode == Mode::kCircular && format_of(array_of(x).layout()) == MemoryFormat::ChannelsLast;
  return resample(kNodeNames[static_cast<size_t>(mode)][rank - 1], drops_format ? x.contiguous() : x, axes);
}

}  // namespace

Tensor pad(const Tensor& x, IntArrayRef pad, std::string_view mode, optional<double> value) {
  if (mode == "constant") return constant_pad_nd(x, pad, value.value_or(0));
  if (mode != "reflect" && mode != "replicate" && mode != "circular") {
    fail("pad: the mode must be \"constant\", \"reflect\", \"replicate\" or \"circular\", not \"{}\"", mode);
  }
  if (value.value_or(0) != 0) fail("pad: the mode \"{}\" takes no value, but got {}", mode, *value);
  if (pad.size() != 2 && pad.size() != 4 && pad.size() != 6) {
    fail("pad: the mode \"{}\" takes a pair of amounts for each of 1 to 3 dimensions, but got {}", mode, pad);
  }
  const int64_t rank = std::ssize(pad) / 2;
  return pad_with_elements("pad",
                           mode == "reflect"     ? Mode::kReflect
                           : mode == "replicate" ? Mode::kReplicate
                                                 : Mode::kCircular,
                           x, rank, pad);
}

Tensor reflection_pad1d(const Tensor& x, IntArrayRef padding) {
  return pad_with_elements("reflection_pad1d", Mode::kReflect, x, 1, padding);
}

Tensor reflection_pad2d(const Tensor& x, IntArrayRef padding) {
  return pad_with_elements("reflection_pad2d", Mode::kReflect, x, 2, padding);
}

Tensor reflection_pad3d(const Tensor& x, IntArrayRef padding) {
  return pad_with_elements("reflection_pad3d", Mode::kReflect, x, 3, padding);
}

Tensor replication_pad1d(const Tensor& x, IntArrayRef padding) {
  return pad_with_elements("replication_pad1d", Mode::kReplicate, x, 1, padding);
}

Tensor replication_pad2d(const Tensor& x, IntArrayRef padding) {
  return pad_with_elements("replication_pad2d", Mode::kReplicate, x, 2, padding);
}

Tensor replication_pad3d(const Tensor& x, IntArrayRef padding) {
  return pad_with_elements("replication_pad3d", Mode::kReplicate, x, 3, padding);
}

}  // namespace astern
