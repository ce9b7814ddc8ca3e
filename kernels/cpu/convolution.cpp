#include "kernels/cpu/convolution.h"

#include <algorithm>

#include "core/allocator.h"
#include "core/check.h"
#include "kernels/cpu/convolution_piece.h"
#include "kernels/cpu/parallel.h"
#include "kernels/divide_up.h"

namespace astern::kernels::cpu {
namespace {

using namespace conv;

/// The multiply-adds that pay for another thread.
constexpr double kWorkPerThread = 1 << 18;
constexpr int64_t kMostTasks = 64;
/// oneDNN's layouts keep up to this many channels together.
constexpr int64_t kChannelBlock = 16;

/// Writes the contiguous sums of `source` over the `reduced` dimensions. With none, that is a copy.
void sum_into(const Buffer& target, const Buffer& source, Dtype dtype, const Layout& layout, DimSet reduced) {
  using enum Instruction::Kind;
  LoopNest nest;
  nest.extents = layout.sizes;
  nest.reduced = reduced;
  Dims sizes = layout.sizes;
  for (size_t d = 0; d < sizes.size(); ++d) sizes[d] = contains(reduced, d) ? 1 : sizes[d];
  const Dims strides = broadcast_strides(Layout::contiguous(sizes), layout.sizes);

  int16_t value = nest.add({.kind = kLoad, .dtype = dtype, .access = nest.add_access(layout.strides)});
  if (reduced != 0) value = nest.add({.kind = kReduce, .dtype = dtype, .args = {value, -1, -1}});
  nest.add({.kind = kStore, .dtype = dtype, .access = nest.add_access(strides), .args = {value, -1, -1}});
  cpu_backend().run(nest, {source, target});
}

/// Cuts a convolution into pieces along one of its dimensions: images, groups or channels.
struct Cut {
  static constexpr int kAbsent = -1;

  std::array<int, 3> dims;  // For each role, the dimension that is cut, or `kAbsent` if that array is not cut.
  int64_t extent;
  int64_t unit = 1;         // `length` is a multiple of this, unless it is the whole extent.
  int64_t length = extent;  // The length of each piece but the last.

  int64_t count() const { return divide_up(extent, length); }
  bool can_halve() const { return length >= 2 * unit; }
  void halve() { length = divide_up(length, 2 * unit) * unit; }

  void narrow(Convolution& work, int64_t index) const {
    for (const Role role : kRoles) {
      if (dims[role] == kAbsent) continue;
      Layout& layout = work.layouts[role];
      layout.offset += index * length * layout.strides[dims[role]];
      layout.sizes[dims[role]] = std::min(length, extent - index * length);
    }
  }

  /// The size of the array that is not cut. Every piece of `work` needs all of it, and so has to rearrange it again.
  int64_t shared_elements(const Convolution& work) const {
    const auto* absent = std::ranges::find(dims, kAbsent);
    return absent == dims.end() ? 0 : work.layouts[absent - dims.begin()].numel();
  }
};

bool is_depthwise(const Convolution& work) {
  return work.groups() > 1 && work.input_channels() == 1 && work.output_channels() == 1;
}

/// Cuts along the groups if there are several, and otherwise along the result's channels.
Cut channel_cut(const Convolution& work) {
  if (work.groups() > 1) return {{1, 0, 1}, work.groups(), is_depthwise(work) ? kChannelBlock : 1};
  if (work.result == kInput) return {{2, 2, Cut::kAbsent}, work.input_channels(), kChannelBlock};
  return {{Cut::kAbsent, 1, 2}, work.output_channels(), kChannelBlock};
}

/// Halves the pieces for as long as there is work enough. Twice as many pieces need eight times as much work.
void choose_lengths(const Convolution& work, double multiply_adds, Cut& images, Cut& channels) {
  for (int64_t tasks = 1; tasks < kMostTasks && (images.can_halve() || channels.can_halve()); tasks *= 2) {
    const auto count = static_cast<double>(tasks);
    if (multiply_adds < 2 * kWorkPerThread * count * count * count) return;
    Convolution piece = work;
    images.narrow(piece, 0);
    channels.narrow(piece, 0);
    const bool images_are_cheaper = images.shared_elements(piece) <= channels.shared_elements(piece);
    (images.can_halve() && (images_are_cheaper || !channels.can_halve()) ? images : channels).halve();
  }
}

/// oneDNN fills its vectors with channels, and where it has too few, plain products measure faster.
bool suits_dnnl(const Convolution& work) {
  if (work.dtype != kFloat32) return false;
  if (work.groups() > 1) return is_depthwise(work) || std::min(work.input_channels(), work.output_channels()) >= 8;
  return work.input_channels() >= (work.result == kInput ? 5 : 2);
}

void run_in_pieces(ConvolutionPiece whole, Target target) {
  const Layout& weight = whole.layouts[kWeight];
  const int64_t points = whole.layouts[kOutput].numel() / (whole.groups() * whole.output_channels());
  const double multiply_adds = static_cast<double>(points) * static_cast<double>(weight.numel());
  Cut images{{0, Cut::kAbsent, 0}, whole.batch()};
  Cut channels = channel_cut(whole);
  choose_lengths(whole, multiply_adds, images, channels);

  // For the weight's gradient, each run of images gives a partial result, and those are summed at the end.
  const int64_t terms = whole.result == kWeight ? images.count() : 1;
  const Buffer result{whole.data[whole.result], whole.layouts[whole.result].numel()};
  memory::Block scratch;
  if (terms > 1) {
    scratch = memory::Block(terms * result.size * static_cast<int64_t>(elementSize(whole.dtype)));
    whole.data[kWeight] = scratch.data();
  }

  const bool tries_dnnl = suits_dnnl(whole);
  const Gemm& gemm = Gemm::get(whole.dtype, target);
  const auto threads = static_cast<int64_t>(std::min<double>(multiply_adds / kWorkPerThread, usable_threads()));
  parallel_for(images.count() * channels.count(), threads, [&](int64_t task) {
    ConvolutionPiece piece = whole;
    images.narrow(piece, task / channels.count());
    channels.narrow(piece, task % channels.count());
    if (terms > 1) piece.layouts[kWeight].offset += task / channels.count() * result.size;
    if (!tries_dnnl || !convolve_with_dnnl(piece)) convolve_by_products(piece, gemm);
  });
  if (terms == 1) return;
  sum_into(result, {scratch.data(), terms * result.size}, whole.dtype, Layout::contiguous({terms, result.size}), 1);
}

}  // namespace

void convolve(const Convolution& work, ArrayRef<Buffer> buffers, Target target) {
  ASTERN_ASSERT(buffers.size() == 3 && work.dtype != kBool);
  ConvolutionPiece whole{work};
  whole.data[work.result] = buffers[2].data;
  std::array<memory::Block, 2> packed;
  for (size_t i = 0; i < packed.size(); ++i) {
    const Role role = operands_of(work.result)[i];
    const Layout& layout = work.layouts[role];
    whole.layouts[role] = Layout::contiguous(layout.sizes);
    whole.data[role] = buffers[i].data;
    if (layout.is_contiguous()) continue;
    packed[i] = memory::Block(layout.numel() * static_cast<int64_t>(elementSize(work.dtype)));
    whole.data[role] = packed[i].data();
    sum_into({packed[i].data(), layout.numel()}, buffers[i], work.dtype, layout, 0);
  }
  run_in_pieces(std::move(whole), target);
}

}  // namespace astern::kernels::cpu
