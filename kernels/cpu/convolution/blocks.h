// Convolution with vectors along the channels. The images are cut into blocks that fit the cache. A block is copied
// with its channels last and its padding in place, unless it is like that already, so every layout costs about the
// same.
#pragma once

#include <array>
#include <vector>

#include "core/allocator.h"
#include "kernels/cpu/convolution/convolution.h"
#include "kernels/cpu/copier.h"
#include "kernels/cpu/matrix.h"
#include "kernels/cpu/pairer.h"
#include "kernels/cpu/prefetcher.h"

namespace astern::kernels::cpu {

/// A number for the batch, and then one for each of three spatial dimensions. Missing ones come first, with size 1.
using Point = std::array<int64_t, 4>;
inline constexpr size_t kRow = 2, kColumn = 3;

inline int64_t volume(const Point& sizes) { return sizes[0] * sizes[1] * sizes[2] * sizes[3]; }

struct Box {
  Point begin, sizes;
};

/// Consecutive channels.
struct Channels {
  int64_t first, count;
};

/// Pixels that each have some channels. A weight is seen so too: its taps are the pixels, and its other set of channels
/// is the batch. Strides are in elements.
struct Images {
  int64_t offset_of(const Point& point) const;
  char* at(const Point& point) const { return data + offset_of(point) * element_size; }
  Images part(const Box& box) const;
  Images part(Channels wanted) const;
  /// Narrows the batch.
  Images samples(Channels wanted) const;

  char* data;
  int64_t element_size;
  Point sizes, strides;
  int64_t channels, channel_stride;
};

/// The windows along one dimension.
struct Axis {
  int64_t taps = 1, stride = 1, padding = 0, dilation = 1;
};

bool is_depthwise(const Convolution& work);
/// False if the windows are so far apart, or so sparse, that a block would hold mostly pixels that nothing reads.
bool fits_in_blocks(const Convolution& work);

/// A convolution as the blocked methods see it. A depthwise one has one group, whose channels do not mix.
struct BlockedConvolution {
  BlockedConvolution(const Convolution& convolution, const ConvolutionData& addresses, Target machine);

  int64_t groups() const { return is_depthwise ? 1 : work.groups(); }
  /// The input or the output.
  Images images(conv::Role role, int64_t group) const;
  /// The weight, with the channels of `lanes` as its channels. That is the input or the output.
  Images weights(conv::Role lanes, int64_t group) const;
  Point taps() const { return {1, axes[1].taps, axes[2].taps, axes[3].taps}; }
  /// The input's pixels, padding included, from which those of the output are computed.
  Box windows_of(const Box& output) const;
  /// The pixels from which those of the result are computed, if that is the input or the output. It may be empty.
  Box sources_of(const Box& result) const;

  const Convolution& work;
  ConvolutionData data;
  Target target;
  bool is_depthwise;
  /// Null unless the products take pairs of terms: of channels, or for the weight's gradient, of samples.
  const Pairer* pairer;
  const Copier& loader;  // To the wide dtype, unless the products take pairs.
  const Copier& storer;  // From the wide dtype.
  std::array<Axis, 4> axes;
};

/// Cuts images into boxes of at most about `most_pixels`. Each starts at a multiple of `unit`.
class Blocks {
 public:
  Blocks(const Point& sizes, const Point& unit, int64_t most_pixels);

  int64_t count() const { return volume(counts_); }
  Box operator[](int64_t index) const;

 private:
  Point sizes_, lengths_ = {}, counts_ = {};
};

/// Memory that one thread uses again and again. Each use ends the one before.
class Scratch {
 public:
  char* take(int64_t bytes);
  /// Uninitialised images with their channels last.
  Images take(const Point& sizes, int64_t channels, int64_t element_size);
  /// A box of `images` with its channels last, and with zeros beyond their edges. It is a copy only if it has to be.
  Images stage(const Images& images, const Box& box, const Copier& copier);
  /// The same as words, each of which holds two neighbouring channels.
  Images stage_pairs(const Images& images, const Box& box, const Copier& copier);
  /// Words that each hold one channel of two neighbouring samples. The channels of `images` are last.
  Images pair_samples(const Images& images, const Pairer& pairer);
  /// The same for all of them, but always a copy.
  Images pack(const Images& images, const Copier& copier);

 private:
  Images copy_box(const Images& images, const Box& box, int64_t channels, const Copier& copier);

  memory::Block block_;
};

/// `to` has the sizes of `from`.
void copy(const Images& from, const Images& to, const Copier& copier);

/// Queues as much of the box as lies within the images.
void prefetch(const Images& images, const Box& box, Prefetcher& prefetcher);

/// Two offsets for each point of a box, in row-major order.
class OffsetTable {
 public:
  /// The offsets are those of the point with each of the two sets of strides. They last until the next call.
  ArrayRef<OffsetPair> of(const Point& sizes, const Point& first_strides, const Point& second_strides);

 private:
  std::array<Point, 3> key_ = {};
  std::vector<OffsetPair> offsets_;
};

}  // namespace astern::kernels::cpu
