#include "kernels/cuda/nest.h"

#include <fmt/format.h>

#include <algorithm>

#include "kernels/cuda/nest_source.h"
#include "kernels/cuda/prelude.h"
#include "kernels/cuda/scatter.h"
#include "kernels/cuda/task.h"

namespace astern::kernels::cuda {
namespace {

constexpr size_t kMostWords = kMostArgumentBytes / sizeof(uint64_t);

/// Arguments for a kernel that writes them to memory. A graph can hold that, unlike a copy from the host.
struct Parcel {
  static constexpr size_t kCapacity = kMostWords - 2;

  uint64_t* to;
  uint64_t count;
  uint64_t words[kCapacity];
};

Recipe parcel_recipe() {
  static constexpr cache::Field kParcel{"parcel of arguments"};
  cache::Signature key;
  key.add(kParcel);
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
                                    Parcel::kCapacity, kBlockThreads));
  };
  return {std::move(key), source, [] { return std::string("a copy of arguments"); }};
}

class NestKernel final : public GpuKernel {
 public:
  NestKernel(const Gpu& gpu, const LoopNest& nest)
      : GpuKernel(gpu),
        arrangement_(arrange(nest)),
        stages_(stages_of(nest.body, arrangement_.structure)),
        shares_(share_out(arrangement_, stages_.num_passes > 0)),
        entry_(task_words(arrangement_.structure) < kMostWords ? Entry::kOneTask : Entry::kTable),
        can_fault_(std::ranges::any_of(nest.body, [](const Instruction& instruction) {
          return instruction.kind == Instruction::Kind::kMap && astern::can_fault(instruction.op, instruction.dtype);
        })) {
    if (entry_ == Entry::kTable) send_parcel_ = find_function(gpu, parcel_recipe());
  }

  Recipe recipe(const LoopNest& nest) const { return nest_recipe(nest, arrangement_.structure, entry_); }
  void set_function(std::shared_ptr<const Function> function) { function_ = std::move(function); }

  bool can_fault() const override { return can_fault_; }

  void enqueue(Queue& queue, ArrayRef<Buffer> buffers) const override {
    const bool is_staged = shares_.pieces > 1;
    void* partials = is_staged ? queue.scratch(shares_.rows * shares_.pieces * stages_.partial_words * 8) : nullptr;
    Words arguments{static_cast<uint64_t>(kAllStages)};
    append_task({arrangement_, shares_, buffers, partials, can_fault_ ? queue.fault() : nullptr}, arguments);
    if (entry_ == Entry::kTable) arguments = {arguments[0], 1, send(queue, ArrayRef<uint64_t>(arguments).slice(1))};
    if (!is_staged) return launch(queue, 1, arguments);
    for (int stage = 0; stage < stages_.count(); ++stage) {
      arguments[0] = stage;
      launch(queue, stage < stages_.num_passes ? shares_.pieces : 1, arguments);
    }
  }

 private:
  void launch(Queue& queue, int64_t pieces, const Words& arguments) const {
    const auto x = static_cast<unsigned>(shares_.blocks), y = static_cast<unsigned>(pieces);
    queue.launch(function_, entry_ == Entry::kTable ? Queue::Grid{x * y} : Queue::Grid{x, y}, {kBlockThreads},
                 arguments.data());
  }

  /// Gives the address of a copy on the GPU.
  uint64_t send(Queue& queue, ArrayRef<uint64_t> words) const {
    auto* copy = static_cast<uint64_t*>(queue.scratch(std::ssize(words) * 8));
    const auto parcel = std::make_unique<Parcel>();
    for (size_t first = 0; first < words.size(); first += Parcel::kCapacity) {
      parcel->to = copy + first;
      parcel->count = std::min(Parcel::kCapacity, words.size() - first);
      std::copy_n(&words[first], parcel->count, parcel->words);
      queue.launch(send_parcel_, {}, {kBlockThreads}, parcel.get());
    }
    return address_of(copy);
  }

  Arrangement arrangement_;
  Stages stages_;
  Shares shares_;
  Entry entry_;  // A task that is too large for the arguments makes a table of one.
  bool can_fault_;
  std::shared_ptr<const Function> function_, send_parcel_;
};

}  // namespace

std::vector<std::unique_ptr<const GpuKernel>> make_kernels(const Gpu& gpu, ArrayRef<const LoopNest*> nests) {
  std::vector<std::unique_ptr<const GpuKernel>> kernels;
  std::vector<std::unique_ptr<const Listing>> listings;  // Recipes refer to them.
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
      kernels.push_back(std::make_unique<IdleKernel>(gpu));
    } else if (std::ranges::any_of(nest->body, is_scatter)) {
      const Listing& listing = *listings.emplace_back(std::make_unique<Listing>(list_writes(*nest)));
      kernels.push_back(make_scatter_kernel(gpu, listing.writes, begin(listing.nest)));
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
