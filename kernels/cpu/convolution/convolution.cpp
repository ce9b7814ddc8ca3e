#include "kernels/cpu/convolution/convolution.h"

#include <algorithm>

#include "core/allocator.h"
#include "core/check.h"
#include "kernels/cpu/convolution/direct.h"
#include "kernels/cpu/convolution/im2col.h"
#include "kernels/cpu/convolution/winograd.h"
#include "kernels/cpu/matmul.h"
#include "kernels/cpu/partial_sums.h"

namespace astern::kernels::cpu {
namespace {

using namespace conv;

int64_t spatial_points(const Layout& layout) {
  return layout.numel() / (layout.sizes[0] * layout.sizes[1] * layout.sizes[2]);
}

bool is_contiguous(const Convolution& work) { return std::ranges::all_of(work.layouts, &Layout::is_contiguous); }

/// Whether each image is one product of the weight with its planes, and is large enough to be multiplied alone.
bool is_plain_product(const Convolution& work) {
  constexpr int64_t kLeastPoints = 192;
  const auto& [input, weight, output] = work.layouts;
  return is_contiguous(work) && work.groups() == 1 && spatial_points(weight) == 1 &&
         spatial_points(input) >= kLeastPoints && std::ranges::max(work.geometry.stride) == 1 &&
         std::ranges::max(work.geometry.padding) == 0 &&
         IntArrayRef(input.sizes).slice(3) == IntArrayRef(output.sizes).slice(3) &&
         (work.result != kWeight || weight.numel() <= spatial_points(input) * (input.sizes[2] + output.sizes[2]) / 4);
}

void convolve_as_products(const Convolution& work, const ConvolutionData& data, Target target) {
  const int64_t batch = work.batch(), points = spatial_points(work.layouts[kInput]);
  const int64_t inputs = work.input_channels(), outputs = work.output_channels();
  const auto buffer = [&](Role role) { return Buffer{data[role], work.layouts[role].numel()}; };
  const Dims of_input{inputs * points, points, 1}, of_output{outputs * points, points, 1};
  if (work.result == kOutput) {
    return multiply({work.dtype, {batch}, outputs, points, inputs, {0, inputs, 1}, of_input}, work.dtype,
                    {buffer(kWeight), buffer(kInput), buffer(kOutput)}, target);
  }
  if (work.result == kInput) {
    return multiply({work.dtype, {batch}, inputs, points, outputs, {0, 1, inputs}, of_output}, work.dtype,
                    {buffer(kWeight), buffer(kOutput), buffer(kInput)}, target);
  }
  const PartialSums sums(work.dtype, outputs * inputs, batch, data[kWeight]);
  multiply({work.dtype, {batch}, outputs, inputs, points, of_output, {inputs * points, 1, points}}, sums.part_dtype(),
           {buffer(kOutput), buffer(kInput), {sums.part(0), batch * outputs * inputs}}, target);
  sums.finish();
}

/// Whether vectors that run along the channels are the better choice.
bool suits_blocks(const Convolution& work) {
  constexpr int64_t kLeastChannels = 8;
  if (!isFloatingType(work.dtype) || !fits_in_blocks(work)) return false;
  const int64_t channels = is_depthwise(work)      ? work.groups()
                           : work.result == kInput ? work.input_channels()
                                                   : work.output_channels();
  return channels >= kLeastChannels || (work.groups() == 1 && !is_contiguous(work) &&
                                        std::max(work.input_channels(), work.output_channels()) >= kLeastChannels);
}

void copy(const Layout& from, const char* source, const Layout& to, char* destination, const Copier& copier) {
  SmallVector<CopyLoop, 6> loops;
  for (int64_t d = 0; d < from.dim(); ++d) loops.push_back({from.sizes[d], from.strides[d], to.strides[d]});
  copier(loops, source, destination);
}

// The copies have the wide dtype.
void convolve_contiguous_copies(const Convolution& work, const ConvolutionData& data, Target target) {
  Convolution dense = work;
  dense.dtype = wide(work.dtype);
  const Copier &loader = Copier::get(work.dtype, dense.dtype, target),
               &storer = Copier::get(dense.dtype, work.dtype, target);
  ConvolutionData dense_data = data;
  std::array<memory::Block, 3> copies;
  for (const Role role : kRoles) {
    const Layout& layout = work.layouts[role];
    dense.layouts[role] = Layout::contiguous(layout.sizes);
    if (layout.is_contiguous() && !loader.converts()) continue;
    copies[role] = memory::Block(layout.numel() * loader.to_size());
    dense_data[role] = static_cast<char*>(copies[role].data());
    if (role != work.result) copy(layout, data[role], dense.layouts[role], dense_data[role], loader);
  }
  convolve_by_im2col(dense, dense_data, target);
  const Role role = work.result;
  if (dense_data[role] != data[role])
    copy(dense.layouts[role], dense_data[role], work.layouts[role], data[role], storer);
}

}  // namespace

void convolve(const Convolution& work, ArrayRef<Buffer> buffers, Target target) {
  ASTERN_ASSERT(buffers.size() == 3 && work.dtype != kBool);
  ConvolutionData data;
  data[work.result] = static_cast<char*>(buffers[2].data);
  for (size_t i = 0; const Role role : operands_of(work.result)) data[role] = static_cast<char*>(buffers[i++].data);

  if (is_plain_product(work)) return convolve_as_products(work, data, target);
  if (!suits_blocks(work)) return convolve_contiguous_copies(work, data, target);
  const BlockedConvolution blocked(work, data, target);
  if (suits_winograd(blocked) && convolve_by_winograd(blocked)) return;
  if (!convolve_directly(blocked)) convolve_contiguous_copies(work, data, target);
}

}  // namespace astern::kernels::cpu
