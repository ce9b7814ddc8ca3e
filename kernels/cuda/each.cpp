// A multi-tensor apply: one launch runs a nest on many rows of buffers. Each row is a `NestTask` in a table, and each
// block searches the table for its own task.
#include <algorithm>
#include <limits>

#include "core/check.h"
#include "core/gpu.h"
#include "kernels/cuda/nest.h"
#include "kernels/cuda/nest_source.h"
#include "kernels/cuda/nest_task.h"
#include "kernels/divide_up.h"

namespace astern::kernels::cuda {
namespace {

// How many iterations of its grid-stride loop each block gets, so that it pays for its search only once for them all.
constexpr int64_t kRounds = 4;
constexpr size_t kHeaderWords = 3;

/// It borrows its lengths, and copies its table from the host, so it must be run at once and cannot be captured in a
/// graph.
class MultiTensorKernel final : public GpuKernel {
 public:
  /// The extent of `nest` must be the longest of the lengths.
  MultiTensorKernel(const Gpu& gpu, const LoopNest& nest, IntArrayRef lengths)
      : GpuKernel(gpu),
        lengths_(lengths),
        longest_(arrange(nest)),
        stages_(stages_of(nest.body, longest_.structure)),
        function_(find_function(gpu, nest_recipe(nest, longest_.structure, EntryPoint::kTable))) {
    Arrangement arrangement = longest_;
    shapes_.reserve(lengths.size());
    for (const int64_t length : lengths) {
      std::ranges::fill(arrangement.extents, length);
      LaunchShape& shape = shapes_.emplace_back(choose_launch_shape(arrangement, stages_.num_passes > 0));
      shape.blocks = divide_up(shape.blocks, kRounds);
      num_blocks_ += shape.blocks * shape.pieces;
      is_staged_ |= shape.pieces > 1;
    }
    ASTERN_ASSERT(num_blocks_ <= std::numeric_limits<int32_t>::max());
  }

  void enqueue(Queue& queue, ArrayRef<Buffer> table) const override {
    const Structure& structure = longest_.structure;
    const size_t words = task_words(structure), room = inline_tasks(structure);
    bool uploads = lengths_.size() > room;
    for (size_t row = 0; row < lengths_.size() && !uploads; ++row)
      uploads = needs_device_address(structure, row_of(table, row));
    const auto bytes = static_cast<int64_t>(lengths_.size() * words * 8);
    auto* uploaded = static_cast<uint64_t*>(uploads ? queue.scratch(bytes) : nullptr);
    // Only reductions are staged, and each of those has one block for each piece.
    auto* partials =
        static_cast<uint64_t*>(is_staged_ ? queue.scratch(num_blocks_ * stages_.partial_words * 8) : nullptr);

    Words arguments{static_cast<uint64_t>(kAllStages), lengths_.size(), address_of(uploaded)};
    Arrangement arrangement = longest_;
    int64_t block = 0;
    for (size_t row = 0; row < lengths_.size(); ++row) {
      std::ranges::fill(arrangement.extents, lengths_[row]);
      append_task({.arrangement = arrangement,
                   .shape = shapes_[row],
                   .buffers = row_of(table, row),
                   .partials = is_staged_ ? partials + block * stages_.partial_words : nullptr,
                   .first_block = block,
                   .device_address = uploads ? uploaded + row * words : nullptr},
                  arguments);
      block += shapes_[row].blocks * shapes_[row].pieces;
    }
    if (uploads) gpu::copy(queue.gpu().device, uploaded, kCPU, &arguments[kHeaderWords], bytes);
    arguments.resize(kHeaderWords + room * words);

    for (int stage = 0; stage < (is_staged_ ? stages_.count() : 1); ++stage) {
      if (is_staged_) arguments[0] = stage;
      queue.launch(function_, {static_cast<unsigned>(num_blocks_)}, {kBlockThreads}, arguments.data());
    }
  }

 private:
  ArrayRef<Buffer> row_of(ArrayRef<Buffer> table, size_t row) const {
    const size_t width = longest_.structure.uses.size();
    return table.slice(row * width, width);
  }

  IntArrayRef lengths_;
  Arrangement longest_;
  Stages stages_;
  std::shared_ptr<const Function> function_;
  std::vector<LaunchShape> shapes_;
  int64_t num_blocks_ = 0;
  bool is_staged_ = false;
};

}  // namespace

void run_each(const Gpu& gpu, const LoopNest& nest, IntArrayRef lengths, ArrayRef<Buffer> table) {
  ASTERN_ASSERT(nest.extents.size() == 1 && table.size() == lengths.size() * nest.num_accesses);
  if (lengths.empty()) return;
  LoopNest sized = nest;
  if (std::ranges::any_of(nest.body, is_scatter))
    return gpu_backend(gpu.device).Backend::run_each(sized, lengths, table);
  sized.extents[0] = std::ranges::max(lengths);
  MultiTensorKernel(gpu, sized, lengths).run(table);
}

}  // namespace astern::kernels::cuda
