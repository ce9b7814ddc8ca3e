#include "kernels/cpu/convolution/weight_gradient.h"

#include <algorithm>

#include "kernels/cpu/parallel.h"
#include "kernels/cpu/partial_sums.h"
#include "kernels/divide_up.h"

namespace astern::kernels::cpu {

using namespace conv;

void sum_weight_gradient(const BlockedConvolution& convolution, WeightGradientPlan plan,
                         FunctionRef<std::unique_ptr<WeightAccumulator>()> make_accumulator) {
  constexpr int64_t kMostTasks = 64, kPixelsThatRepayARun = 1024, kLeastChannels = 16;
  const Convolution& work = convolution.work;
  const Point pixels = convolution.images(kOutput, 0).sizes;
  const Images whole = convolution.weights(kOutput, 0);
  const Blocks blocks(pixels, plan.unit, plan.most_pixels);
  const auto count_slices = [&] { return divide_up(whole.channels, plan.slice); };
  const auto count_chunks = [&] { return divide_up(whole.sizes[0], plan.chunk); };
  const auto count_parts = [&] { return convolution.groups() * count_slices() * count_chunks(); };

  // The runs decide the order of the sums, and so depend on the shape alone. Narrower parts change no result.
  const int64_t runs = std::clamp<int64_t>(std::min(kMostTasks / count_parts(), volume(pixels) / kPixelsThatRepayARun),
                                           1, blocks.count());
  const int64_t threads = threads_for_products(work.multiply_adds() * (convolution.is_depthwise ? 8 : 1));
  while (runs * count_parts() < threads && std::max(plan.chunk, plan.slice) >= 2 * kLeastChannels) {
    (plan.chunk >= plan.slice ? plan.chunk : plan.slice) /= 2;
  }

  const PartialSums sums(work.dtype, work.layouts[kWeight].numel(), runs, convolution.data[kWeight]);
  const Copier& storer = Copier::get(wide(work.dtype), sums.part_dtype(), convolution.target);
  const int64_t parts = count_parts(), slices = count_slices(), chunks = count_chunks();
  std::vector<std::unique_ptr<WeightAccumulator>> accumulators(threads);
  parallel_for_by_share(runs * parts, threads, [&](int64_t task, int64_t share) {
    std::unique_ptr<WeightAccumulator>& accumulator = accumulators[share];
    if (!accumulator) accumulator = make_accumulator();
    const int64_t run = task / parts, group = task % parts / (slices * chunks);
    const int64_t first_output = task / chunks % slices * plan.slice, first_input = task % chunks * plan.chunk;
    const Channels slice{first_output, std::min(plan.slice, whole.channels - first_output)};
    const Channels chunk{first_input, std::min(plan.chunk, whole.sizes[0] - first_input)};

    const Images input = convolution.images(kInput, group).part(convolution.is_depthwise ? slice : chunk);
    const Images output = convolution.images(kOutput, group).part(slice);
    const int64_t first = blocks.count() * run / runs, end = blocks.count() * (run + 1) / runs;
    Images weights = convolution.weights(kOutput, group).part(slice).samples(chunk);
    weights.element_size = storer.to_size();
    weights.data = sums.part(run) + (weights.data - whole.data) / whole.element_size * weights.element_size;
    for (int64_t i = first; i < end; ++i) {
      Prefetcher ahead;
      if (i + 1 < end) {
        prefetch(input, convolution.windows_of(blocks[i + 1]), ahead);
        prefetch(output, blocks[i + 1], ahead);
      } else {
        prefetch(weights, {{}, weights.sizes}, ahead);
      }
      accumulator->add(input, output, blocks[i], i == first, ahead);
    }
    copy(accumulator->finish(), weights, storer);
  });
  sums.finish();
}

}  // namespace astern::kernels::cpu
