#include "kernels/cuda/scatter.h"

#include <algorithm>

#include "core/check.h"
#include "kernels/cuda/calls.h"
#include "kernels/cuda/fixed_source.h"
#include "kernels/cuda/scatter_source.h"
#include "kernels/divide_up.h"

namespace astern::kernels::cuda {
namespace {

using enum Instruction::Kind;

// A slice takes two entries in the sort, and should fill some of a warp.
constexpr int64_t kLeastWidth = 4;
constexpr int64_t kMostBlocks = int64_t{1} << 20;

/// The first loop of a slice, or the number of loops if slices are single elements.
size_t find_slice(const LoopNest& nest, const Instruction& scatter) {
  // Slices add reduced loops to the nest, which would change the meaning of any reduction (of one point) that it has.
  if (std::ranges::count(nest.body, kReduce, &Instruction::kind) > 0) return nest.extents.size();
  const DimSet changing = changing_loops(nest)[scatter.args[0]];
  size_t first = nest.extents.size();
  int64_t width = 1;
  for (; first > 0; --first) {
    const size_t loop = first - 1;
    if (nest.extents[loop] > 1 && (contains(changing, loop) || nest.strides_of(scatter.access)[loop] != width)) break;
    width *= nest.extents[loop];
  }
  return width < kLeastWidth ? nest.extents.size() : first;
}

class ScatterKernel final : public GpuKernel {
 public:
  ScatterKernel(const Gpu& gpu, const ScatterWrites& writes, std::unique_ptr<const GpuKernel> lister)
      : GpuKernel(gpu), writes_(writes), lister_(std::move(lister)) {
    if (writes.reducer == Reducer::kSum && (writes.dtype == kInt32 || writes.dtype == kInt64)) {
      finish_ = find_function(gpu, scatter_recipe(ScatterPhase::kAddAtomically, writes.dtype));
      return;
    }
    const bool is_sliced = writes.width > 1;
    if (is_sliced) find_cells_ = find_function(gpu, scatter_recipe(ScatterPhase::kFindCells));
    entries_ = writes.slices * (is_sliced ? 2 : 1);
    sort_ = make_kernel(gpu, Sort{.dtype = kInt64, .batch = {}, .length = entries_, .count = entries_, .strides = {1}});
    const Reducer reducer = writes.reducer.value_or(Reducer::kSum);
    if (writes.reducer && entries_ >= kChunkEntries) {
      sum_chunks_ = find_function(gpu, scatter_recipe(ScatterPhase::kSumChunks, writes.dtype, is_sliced, reducer));
    }
    finish_ = find_function(gpu, scatter_recipe(writes.reducer ? ScatterPhase::kAddRuns : ScatterPhase::kAssignRuns,
                                                writes.dtype, is_sliced, reducer));
  }

  bool can_fault() const override { return lister_->can_fault(); }

  void enqueue(Queue& queue, ArrayRef<Buffer> buffers) const override {
    const Buffer& target = buffers.at(writes_.target);
    ASTERN_ASSERT(!target.is_on_host);
    const int64_t points = writes_.slices * writes_.width;
    ScatterArguments arguments{.target = target.data,
                               .values = queue.scratch(points * static_cast<int64_t>(elementSize(writes_.dtype))),
                               .places = queue.scratch(writes_.slices * 8),
                               .size = target.size,
                               .slices = writes_.slices,
                               .width = writes_.width};
    SmallVector<Buffer, 8> all(buffers);
    all.append({Buffer(), {arguments.places, writes_.slices}, {arguments.values, points}});
    lister_->enqueue(queue, all);
    if (sort_ == nullptr) return launch(queue, finish_, writes_.slices, writes_.width, arguments);

    arguments.cells = find_cells_ ? queue.scratch(entries_ * 8) : arguments.places;
    arguments.order = queue.scratch(entries_ * 8);
    if (find_cells_) launch(queue, find_cells_, writes_.slices, 1, arguments);
    sort_->enqueue(queue, {{arguments.cells, entries_}, {arguments.order, entries_}});
    if (sum_chunks_) {
      const int64_t chunks = entries_ / kChunkEntries;
      arguments.chunk_sums = queue.scratch(chunks * writes_.width * static_cast<int64_t>(elementSize(writes_.dtype)));
      launch(queue, sum_chunks_, chunks, writes_.width, arguments);
    }
    launch(queue, finish_, entries_, writes_.width, arguments);
  }

 private:
  static void launch(Queue& queue, const std::shared_ptr<const Function>& function, int64_t items, int64_t width,
                     const ScatterArguments& arguments) {
    unsigned across = 1;
    while (across < width && across < kBlockThreads) across *= 2;
    const unsigned down = kBlockThreads / across;
    const Queue::Grid blocks{static_cast<unsigned>(std::min(divide_up(items, down), kMostBlocks)),
                             static_cast<unsigned>(std::min<int64_t>(divide_up(width, across), 1024))};
    queue.launch(function, blocks, {across, down}, &arguments);
  }

  ScatterWrites writes_;
  int64_t entries_ = 0;
  std::unique_ptr<const GpuKernel> lister_, sort_;
  std::shared_ptr<const Function> find_cells_, sum_chunks_, finish_;
};

}  // namespace

WriteList list_writes(const LoopNest& nest) {
  validate(nest);
  const auto position = std::ranges::find_if(nest.body, is_scatter) - nest.body.begin();
  const Instruction& scatter = nest.body[position];
  WriteList write_list{{scatter.dtype, scatter.kind == kScatterReduce ? std::optional(scatter.reducer) : std::nullopt,
                        scatter.access, 1, 1},
                       nest};
  LoopNest& lister = write_list.nest;

  // With the loops of a slice reduced, its place is a row's value, and is written once.
  const size_t first = find_slice(nest, scatter);
  Dims origin(nest.strides_of(scatter.access)), of_places(nest.extents.size()), of_values(nest.extents.size());
  for (size_t loop = nest.extents.size(); loop-- > 0;) {
    of_values[loop] = write_list.writes.slices * write_list.writes.width;
    if (loop < first) {
      of_places[loop] = write_list.writes.slices;
      write_list.writes.slices *= nest.extents[loop];
    } else {
      origin[loop] = 0;
      lister.reduced |= DimSet{1} << loop;
      write_list.writes.width *= nest.extents[loop];
    }
  }

  const int16_t start = lister.add({.kind = kPosition, .dtype = kInt64, .access = lister.add_access(origin)});
  const int16_t place = lister.add({.dtype = kInt64, .op = Op::kAdd, .args = {start, scatter.args[0], -1}});
  lister.add({.kind = kStore, .dtype = kInt64, .access = lister.add_access(of_places), .args = {place, -1, -1}});
  lister.body[position] = {.kind = kStore,
                           .dtype = scatter.dtype,
                           .access = lister.add_access(of_values),
                           .args = {scatter.args[1], -1, -1}};
  return write_list;
}

std::unique_ptr<const GpuKernel> make_scatter_kernel(const Gpu& gpu, const ScatterWrites& writes,
                                                     std::unique_ptr<const GpuKernel> lister) {
  return std::make_unique<ScatterKernel>(gpu, writes, std::move(lister));
}

}  // namespace astern::kernels::cuda
