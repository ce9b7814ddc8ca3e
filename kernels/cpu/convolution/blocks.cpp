#include "kernels/cpu/convolution/blocks.h"

#include <algorithm>
#include <cstring>

#include "kernels/divide_up.h"

namespace astern::kernels::cpu {
namespace {

using namespace conv;

/// Takes the list of a layout's sizes or strides.
Point as_point(int64_t batch, const Dims& list, int64_t missing) {
  Point point{batch, missing, missing, missing};
  std::copy_backward(list.begin() + 3, list.end(), point.end());
  return point;
}

/// Zeroes the pixels of dense images that lie outside the box.
void clear_around(const Images& images, const Box& box, size_t d = 0, int64_t offset = 0) {
  const int64_t step = images.strides[d] * images.element_size, end = box.begin[d] + box.sizes[d];
  std::memset(images.data + offset, 0, box.begin[d] * step);
  std::memset(images.data + offset + end * step, 0, (images.sizes[d] - end) * step);
  for (int64_t i = box.begin[d]; i < end && d < kColumn; ++i) clear_around(images, box, d + 1, offset + i * step);
}

Box clipped(const Box& box, const Point& sizes) {
  Box real;
  for (size_t d = 0; d < sizes.size(); ++d) {
    real.begin[d] = std::clamp<int64_t>(box.begin[d], 0, sizes[d]);
    real.sizes[d] = std::clamp<int64_t>(box.begin[d] + box.sizes[d], 0, sizes[d]) - real.begin[d];
  }
  return real;
}

/// Whether the box needs no padding, and has its channels last.
bool is_staged(const Images& images, const Box& box) {
  return clipped(box, images.sizes).sizes == box.sizes && (images.channel_stride == 1 || images.channels == 1);
}

int64_t divide_down(int64_t number, int64_t divisor) {
  return number >= 0 ? number / divisor : -divide_up(-number, divisor);
}

struct Loop {
  int64_t stride, extent;  // The stride is in bytes.

  auto operator<=>(const Loop&) const = default;
};

/// The loops go from the smallest stride to the largest. The first is dense.
void queue_runs(const char* data, ArrayRef<Loop> loops, Prefetcher& prefetcher) {
  const auto [stride, extent] = loops.size() > 1 ? loops.back() : Loop{0, 1};
  if (loops.size() <= 2) return prefetcher.add(data, loops[0].stride * loops[0].extent, extent, stride);
  for (int64_t i = 0; i < extent; ++i) queue_runs(data + i * stride, loops.slice(0, loops.size() - 1), prefetcher);
}

}  // namespace

int64_t Images::offset_of(const Point& point) const {
  return point[0] * strides[0] + point[1] * strides[1] + point[2] * strides[2] + point[3] * strides[3];
}

Images Images::part(const Box& box) const {
  return {at(box.begin), element_size, box.sizes, strides, channels, channel_stride};
}

Images Images::part(Channels wanted) const {
  return {
      data + wanted.first * channel_stride * element_size, element_size, sizes, strides, wanted.count, channel_stride};
}

Images Images::samples(Channels wanted) const {
  return part(Box{{wanted.first, 0, 0, 0}, {wanted.count, sizes[1], sizes[2], sizes[3]}});
}

bool is_depthwise(const Convolution& work) {
  return work.groups() > 1 && work.input_channels() == 1 && work.output_channels() == 1;
}

bool fits_in_blocks(const Convolution& work) {
  constexpr int64_t kTypicalSide = 16;  // Of a block of the output.
  constexpr double kMostWaste = 4, kMostStrides = 64;
  double waste = 1, strides = 1;
  for (size_t d = 0; d < work.rank(); ++d) {
    const auto side = static_cast<double>(std::min(kTypicalSide, work.layouts[kOutput].sizes[3 + d]));
    const auto taps = static_cast<double>(work.layouts[kWeight].sizes[3 + d]);
    const auto stride = static_cast<double>(work.geometry.stride[d]);
    const double staged = (side - 1) * stride + (taps - 1) * static_cast<double>(work.geometry.dilation[d]) + 1;
    waste *= staged / ((side - 1) * std::min(stride, taps) + taps);
    strides *= stride;
  }
  return waste <= kMostWaste && (work.result != kInput || strides <= kMostStrides);
}

BlockedConvolution::BlockedConvolution(const Convolution& convolution, const ConvolutionData& addresses, Target machine)
    : work(convolution),
      data(addresses),
      target(machine),
      is_depthwise(cpu::is_depthwise(work)),
      pairer(target.multiplies_pairs(work.dtype) && !is_depthwise && (work.result != kWeight || work.batch() > 1)
                 ? Pairer::find(target, IfMissing::kCompile)
                 : nullptr),
      loader(Copier::get(work.dtype, pairer != nullptr ? work.dtype : wide(work.dtype), target)),
      storer(Copier::get(wide(work.dtype), work.dtype, target)) {
  const auto& [stride, padding, dilation] = work.geometry;
  for (size_t d = 0; d < work.rank(); ++d) {
    const int64_t taps = work.layouts[kWeight].sizes[3 + d];
    axes[axes.size() - work.rank() + d] = {taps, stride[d], padding[d], taps > 1 ? dilation[d] : 1};
  }
}

Images BlockedConvolution::images(Role role, int64_t group) const {
  const auto& [sizes, strides, offset] = work.layouts[role];
  const int64_t size = elementSize(work.dtype);
  const size_t lanes = is_depthwise ? 1 : 2;
  return {data[role] + group * strides[1] * size, size,         as_point(sizes[0], sizes, 1),
          as_point(strides[0], strides, 0),       sizes[lanes], strides[lanes]};
}

Images BlockedConvolution::weights(Role lanes, int64_t group) const {
  const auto& [sizes, strides, offset] = work.layouts[kWeight];
  const int64_t size = elementSize(work.dtype);
  const size_t other = lanes == kOutput ? 2 : 1, own = is_depthwise ? 0 : 3 - other;
  return {data[kWeight] + group * strides[0] * size, size,       as_point(sizes[other], sizes, 1),
          as_point(strides[other], strides, 0),      sizes[own], strides[own]};
}

Box BlockedConvolution::windows_of(const Box& output) const {
  Box box;
  for (size_t d = 0; d < axes.size(); ++d) {
    box.begin[d] = output.begin[d] * axes[d].stride - axes[d].padding;
    box.sizes[d] = (output.sizes[d] - 1) * axes[d].stride + (axes[d].taps - 1) * axes[d].dilation + 1;
  }
  return box;
}

Box BlockedConvolution::sources_of(const Box& result) const {
  if (work.result == kOutput) return windows_of(result);
  Box box;
  for (size_t d = 0; d < axes.size(); ++d) {
    const auto [taps, stride, padding, dilation] = axes[d];
    box.begin[d] = -divide_down((taps - 1) * dilation - padding - result.begin[d], stride);
    box.sizes[d] = divide_down(result.begin[d] + result.sizes[d] - 1 + padding, stride) + 1 - box.begin[d];
  }
  return box;
}

Blocks::Blocks(const Point& sizes, const Point& unit, int64_t most_pixels) : sizes_(sizes) {
  constexpr int64_t kLeastRows = 3;  // Flat blocks would be mostly margin.
  for (size_t d = sizes.size(); d-- > 0;) {
    const int64_t room = d == kColumn ? most_pixels / std::min(sizes[kRow], kLeastRows * unit[kRow]) : most_pixels;
    const int64_t units = divide_up(sizes[d], unit[d]);
    const int64_t parts = divide_up(units, std::max<int64_t>(1, room / unit[d]));
    lengths_[d] = divide_up(units, parts) * unit[d];
    counts_[d] = divide_up(sizes[d], lengths_[d]);
    most_pixels /= lengths_[d];
  }
}

Box Blocks::operator[](int64_t index) const {
  Box box;
  for (size_t d = sizes_.size(); d-- > 0; index /= counts_[d]) {
    box.begin[d] = index % counts_[d] * lengths_[d];
    box.sizes[d] = std::min(lengths_[d], sizes_[d] - box.begin[d]);
  }
  return box;
}

char* Scratch::take(int64_t bytes) {
  if (bytes > block_.bytes()) block_ = memory::Block(bytes);
  return static_cast<char*>(block_.data());
}

Images Scratch::take(const Point& sizes, int64_t channels, int64_t element_size) {
  // Pixels start on cache lines. If they were a large power of two apart, they would compete for places in the cache.
  constexpr int64_t kAliasingLines = 16;
  const int64_t line = memory::kAlignment / element_size, lines = divide_up(channels, line);
  const int64_t pitch = channels < line ? channels : line * (lines + (lines % kAliasingLines == 0 ? 1 : 0));
  const Point strides{sizes[1] * sizes[2] * sizes[3] * pitch, sizes[2] * sizes[3] * pitch, sizes[3] * pitch, pitch};
  return {take(volume(sizes) * pitch * element_size), element_size, sizes, strides, channels, 1};
}

// Channels beyond those of `images` are zero.
Images Scratch::copy_box(const Images& images, const Box& box, int64_t channels, const Copier& copier) {
  const Box real = clipped(box, images.sizes);
  Box place = real;
  for (size_t d = 0; d < box.sizes.size(); ++d) place.begin[d] = real.sizes[d] > 0 ? real.begin[d] - box.begin[d] : 0;
  const Images staged = take(box.sizes, channels, copier.to_size());
  if (channels > images.channels) {
    clear_around(staged, {});
  } else if (real.sizes != box.sizes) {
    clear_around(staged, place);
  }
  if (volume(real.sizes) > 0) copy(images.part(real), staged.part(place), copier);
  return staged;
}

Images Scratch::stage(const Images& images, const Box& box, const Copier& copier) {
  return !copier.converts() && is_staged(images, box) ? images.part(box)
                                                      : copy_box(images, box, images.channels, copier);
}

Images Scratch::stage_pairs(const Images& images, const Box& box, const Copier& copier) {
  const auto is_even = [](int64_t number) { return number % 2 == 0; };
  const bool is_ready =
      is_staged(images, box) && is_even(images.channels) && std::ranges::all_of(images.strides, is_even);
  Images words = is_ready ? images.part(box) : copy_box(images, box, divide_up(images.channels, 2) * 2, copier);
  words.element_size *= 2;
  words.channels /= 2;
  for (int64_t& stride : words.strides) stride /= 2;
  return words;
}

Images Scratch::pair_samples(const Images& images, const Pairer& pairer) {
  const auto [samples, planes, rows, columns] = images.sizes;
  const Images words = take({divide_up(samples, 2), planes, rows, columns}, images.channels, 2 * images.element_size);
  // One call takes a row of pixels, or a whole plane if its rows follow one another.
  const int64_t together = images.strides[kRow] == columns * images.strides[kColumn] ? rows : 1;
  for (int64_t sample = 0; sample < samples; sample += 2) {
    for (int64_t line = 0; line < planes * rows; line += together) {
      const auto at = [&](const Images& some, int64_t number) {
        return some.at({number, line / rows, line % rows, 0});
      };
      pairer({at(images, sample), together * columns, images.channels, images.strides[kColumn], 1},
             sample + 1 < samples ? at(images, sample + 1) : nullptr, at(words, sample / 2), words.strides[kColumn]);
    }
  }
  return words;
}

Images Scratch::pack(const Images& images, const Copier& copier) {
  const Images packed = take(images.sizes, images.channels, copier.to_size());
  copy(images, packed, copier);
  return packed;
}

void copy(const Images& from, const Images& to, const Copier& copier) {
  const auto along = [&](size_t d) { return CopyLoop{from.sizes[d], from.strides[d], to.strides[d]}; };
  copier({along(0), along(1), along(2), along(3), {from.channels, from.channel_stride, to.channel_stride}}, from.data,
         to.data);
}

void prefetch(const Images& images, const Box& box, Prefetcher& prefetcher) {
  const Images part = images.part(clipped(box, images.sizes));
  const int64_t size = part.element_size;
  std::array<Loop, 5> all{{{part.channel_stride * size, part.channels}}};
  for (size_t d = 0; d < part.sizes.size(); ++d) all[d + 1] = {part.strides[d] * size, part.sizes[d]};
  std::ranges::sort(all);
  SmallVector<Loop, 6> loops{{size, 1}};
  for (const Loop& loop : all) {
    if (loop.extent == 0) return;
    if (loop.extent == 1 || loop.stride == 0) continue;
    if (loop.stride == loops.back().stride * loops.back().extent) {
      loops.back().extent *= loop.extent;
    } else {
      loops.push_back(loop);
    }
  }
  if (loops[0].extent > 1) queue_runs(part.data, loops, prefetcher);
}

ArrayRef<OffsetPair> OffsetTable::of(const Point& sizes, const Point& first_strides, const Point& second_strides) {
  const std::array key{sizes, first_strides, second_strides};
  if (key == key_) return offsets_;
  key_ = key;
  offsets_.assign(volume(sizes), {0, 0});
  int64_t done = 1;  // The entries so far cover the dimensions after `d`.
  for (size_t d = sizes.size(); d-- > 0 && !offsets_.empty(); done *= sizes[d]) {
    for (int64_t i = done; i < done * sizes[d]; ++i) {
      offsets_[i] = {offsets_[i - done].first + first_strides[d], offsets_[i - done].second + second_strides[d]};
    }
  }
  return offsets_;
}

}  // namespace astern::kernels::cpu
