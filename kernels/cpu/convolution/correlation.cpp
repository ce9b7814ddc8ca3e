#include "kernels/cpu/convolution/correlation.h"

#include <algorithm>
#include <map>

#include "kernels/cpu/parallel.h"
#include "kernels/divide_up.h"

namespace astern::kernels::cpu {
namespace {

using namespace conv;

struct Task {
  Box block;
  int64_t source_number;           // Tasks with one number read the same pixels and channels.
  Images source, result, weights;  // Each has just the task's channels.
};

struct PreparedWeights {
  Scratch room;
  Images weights = {};
};

/// What a thread keeps from one task to the next.
struct Worker {
  std::unique_ptr<Correlator> correlator;
  int64_t loaded = -1;                          // The number of the source that the correlator holds.
  std::map<int64_t, PreparedWeights> prepared;  // By group, slice and chunk.
};

}  // namespace

bool can_keep_weights(const BlockedConvolution& convolution, int64_t taps) {
  constexpr int64_t kMostBytes = 1 << 20;
  const Convolution& work = convolution.work;
  const int64_t size = convolution.loader.to_size();
  return work.layouts[kWeight].numel() / volume(convolution.taps()) <= kMostBytes / taps / size;
}

void correlate(const BlockedConvolution& convolution, CorrelationPlan plan,
               FunctionRef<std::unique_ptr<Correlator>()> make_correlator) {
  const Role result = convolution.work.result, source = result == kOutput ? kInput : kOutput;
  const Images whole = convolution.images(result, 0);
  const int64_t groups = convolution.groups(), slices = divide_up(whole.channels, plan.slice);
  const int64_t threads = threads_for_products(convolution.work.multiply_adds() * (convolution.is_depthwise ? 8 : 1));

  // Smaller blocks change no result, and let the threads end together.
  constexpr int64_t kLeastPixels = 24;
  Blocks blocks(whole.sizes, plan.unit, plan.most_pixels);
  const auto count_tasks = [&] { return blocks.count() * groups * slices; };
  while (count_tasks() < 4 * threads && count_tasks() % threads != 0 &&
         plan.most_pixels >= 2 * kLeastPixels * volume(plan.unit)) {
    blocks = Blocks(whole.sizes, plan.unit, plan.most_pixels /= 2);
  }
  plan.keeps_weights &= blocks.count() > 1;

  const auto task_at = [&](int64_t number) {
    const int64_t group = number / slices % groups, first = number % slices * plan.slice;
    const Channels slice{first, std::min(plan.slice, whole.channels - first)};
    const Images images = convolution.images(source, group);
    return Task{blocks[number / (groups * slices)], convolution.is_depthwise ? number : number / slices,
                convolution.is_depthwise ? images.part(slice) : images, convolution.images(result, group).part(slice),
                convolution.weights(result, group).part(slice)};
  };
  const int64_t depth = convolution.weights(result, 0).sizes[0], chunks = divide_up(depth, plan.chunk);
  const auto chunk_at = [&](int64_t i) {
    return Channels{i * plan.chunk, std::min(plan.chunk, depth - i * plan.chunk)};
  };

  std::vector<Worker> workers(threads);
  parallel_for_by_share(count_tasks(), threads, [&](int64_t number, int64_t share) {
    auto& [correlator, loaded, prepared] = workers[share];
    if (!correlator) correlator = make_correlator();
    const Task task = task_at(number), next = task_at((number + 1) % count_tasks());
    if (std::exchange(loaded, task.source_number) != task.source_number) correlator->load(task.source, task.block);
    correlator->begin(task.result.part(task.block));
    for (int64_t i = 0; i < chunks; ++i) {
      auto& [room, ready] = prepared[plan.keeps_weights ? number % (groups * slices) * chunks + i : 0];
      if (!plan.keeps_weights || ready.data == nullptr)
        ready = correlator->prepare(task.weights.samples(chunk_at(i)), room);
      Prefetcher ahead;
      if (!plan.keeps_weights) {
        const Images weights = (i + 1 < chunks ? task : next).weights.samples(chunk_at((i + 1) % chunks));
        prefetch(weights, {{}, weights.sizes}, ahead);
      }
      if (i == chunks - 1) prefetch(task.result, task.block, ahead);
      if (i == chunks - 1 && next.source_number != loaded)
        prefetch(next.source, convolution.sources_of(next.block), ahead);
      correlator->add(ready, chunk_at(i), ahead);
    }
    correlator->finish();
  });
}

}  // namespace astern::kernels::cpu
