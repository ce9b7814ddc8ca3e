#include "kernels/cuda/nest.h"

#include <fmt/format.h>

#include <algorithm>

#include "kernels/cuda/nest_source.h"
#include "kernels/cuda/nest_task.h"
#include "kernels/cuda/prelude.h"
#include "kernels/cuda/scatter.h"

namespace astern::kernels::cuda {
namespace {

constexpr size_t kMostWords = kMostArgumentBytes / sizeof(uint64_t);

/// The arguments of a kernel that writes `count` of its `words` to the GPU's memory. It uploads a task that is too
/// large to be an argument itself. A graph can capture that launch, unlike a copy from the host.
struct ArgumentUpload {
  static constexpr size_t kCapacity = kMostWords - 2;

  uint64_t* to;
  uint64_t count;
  uint64_t words[kCapacity];
};

Recipe upload_recipe() {
  static constexpr cache::Field kUpload{"upload of arguments"};
  cache::Signature key;
  key.add(kUpload);
  const auto source = [] {
    return with_prelude(fmt::format(R"(
struct Arguments {{
  u64* to;
  u64 count;
  u64 words[{}];
}};

extern "C" __global__ void __launch_bounds__({}) run(const __grid_constant__ Arguments arguments) {{
  for (u32 i = threadIdx.x; i < arguments.count; i += kThreads) arguments.to[i] = arguments.words[i];
}}
)",
                                    ArgumentUpload::kCapacity, kBlockThreads));
  };
  return {std::move(key), source, [] { return std::string("a copy of arguments"); }};
}

class NestKernel final : public GpuKernel {
 public:
  NestKernel(const Gpu& gpu, const LoopNest& nest)
      : GpuKernel(gpu),
        arrangement_(arrange(nest)),
        stages_(stages_of(nest.body, arrangement_.structure)),
        shape_(choose_launch_shape(arrangement_, stages_.num_passes > 0)),
        entry_(task_words(arrangement_.structure) < kMostWords ? EntryPoint::kOneTask : EntryPoint::kTable),
        can_fault_(std::ranges::any_of(nest.body, [](const Instruction& instruction) {
          return instruction.kind == Instruction::Kind::kMap && astern::can_fault(instruction.op, instruction.dtype);
        })) {
    if (entry_ == EntryPoint::kTable) upload_function_ = find_function(gpu, upload_recipe());
  }

  Recipe recipe(const LoopNest& nest) const { return nest_recipe(nest, arrangement_.structure, entry_); }
  void set_function(std::shared_ptr<const Function> function) { function_ = std::move(function); }

  bool can_fault() const override { return can_fault_; }

  void enqueue(Queue& queue, ArrayRef<Buffer> buffers) const override {
    const bool is_staged = shape_.pieces > 1;
    void* partials = is_staged ? queue.scratch(shape_.rows * shape_.pieces * stages_.partial_words * 8) : nullptr;
    Words arguments{static_cast<uint64_t>(kAllStages)};
    append_task({arrangement_, shape_, buffers, partials, can_fault_ ? queue.fault() : nullptr}, arguments);
    if (entry_ == EntryPoint::kTable)
      arguments = {arguments[0], 1, copy_to_gpu(queue, ArrayRef<uint64_t>(arguments).slice(1))};
    if (!is_staged) return launch(queue, 1, arguments);
    for (int stage = 0; stage < stages_.count(); ++stage) {
      arguments[0] = stage;
      launch(queue, stage < stages_.num_passes ? shape_.pieces : 1, arguments);
    }
  }

 private:
  void launch(Queue& queue, int64_t pieces, const Words& arguments) const {
    const auto x = static_cast<unsigned>(shape_.blocks), y = static_cast<unsigned>(pieces);
    queue.launch(function_, entry_ == EntryPoint::kTable ? Queue::Grid{x * y} : Queue::Grid{x, y}, {kBlockThreads},
                 arguments.data());
  }

  /// Copies `words` to scratch memory on the GPU, and returns their address there.
  uint64_t copy_to_gpu(Queue& queue, ArrayRef<uint64_t> words) const {
    auto* copy = static_cast<uint64_t*>(queue.scratch(std::ssize(words) * 8));
    const auto upload = std::make_unique<ArgumentUpload>();
    for (size_t first = 0; first < words.size(); first += ArgumentUpload::kCapacity) {
      upload->to = copy + first;
      upload->count = std::min(ArgumentUpload::kCapacity, words.size() - first);
      std::copy_n(&words[first], upload->count, upload->words);
      queue.launch(upload_function_, {}, {kBlockThreads}, upload.get());
    }
    return address_of(copy);
  }

  Arrangement arrangement_;
  Stages stages_;
  LaunchShape shape_;
  EntryPoint entry_;  // A task that is too large for the arguments is passed as a table of one task.
  bool can_fault_;
  std::shared_ptr<const Function> function_, upload_function_;
};

}  // namespace

std::vector<std::unique_ptr<const GpuKernel>> make_kernels(const Gpu& gpu, ArrayRef<const LoopNest*> nests) {
  std::vector<std::unique_ptr<const GpuKernel>> kernels;
  std::vector<std::unique_ptr<const WriteList>> write_lists;  // The recipes refer to the nests in these.
  std::vector<NestKernel*> waiting;
  std::vector<Recipe> recipes;
  const auto begin = [&](const LoopNest& nest) {
    auto kernel = std::make_unique<NestKernel>(gpu, nest);
    waiting.push_back(kernel.get());
    recipes.push_back(kernel->recipe(nest));
    return kernel;
  };
  for (const LoopNest* nest : nests) {
    if (!has_points(nest->extents, ~nest->reduced)) {
      kernels.push_back(std::make_unique<NoOpKernel>(gpu));
    } else if (std::ranges::any_of(nest->body, is_scatter)) {
      const WriteList& write_list = *write_lists.emplace_back(std::make_unique<WriteList>(list_writes(*nest)));
      kernels.push_back(make_scatter_kernel(gpu, write_list.writes, begin(write_list.nest)));
    } else {
      kernels.push_back(begin(*nest));
    }
  }
  std::vector<std::shared_ptr<const Function>> functions = find_functions(gpu, recipes);
  for (size_t i = 0; i < waiting.size(); ++i) waiting[i]->set_function(std::move(functions[i]));
  return kernels;
}

std::unique_ptr<const GpuKernel> make_kernel(const Gpu& gpu, const LoopNest& nest) {
  return std::move(make_kernels(gpu, &nest)[0]);
}

}  // namespace astern::kernels::cuda
