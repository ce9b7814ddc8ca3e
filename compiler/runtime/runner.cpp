#include "compiler/runtime/runner.h"

#include <algorithm>
#include <map>

#include "compiler/runtime/graph_cache.h"
#include "core/check.h"
#include "core/gpu.h"
#include "kernels/profiling.h"

namespace astern::compiler {
namespace {

using Space = Location::Space;

constexpr int64_t kMostHostBytes = 1 << 16;  // The most that a graph's replay may copy from the host.

struct LaunchRange {
  size_t size() const { return end - begin; }

  size_t begin = 0, end = 0;
};

// The longest range of consecutive launches that are all kernels on one GPU.
LaunchRange longest_range_on_a_gpu(const std::vector<Launch>& launches) {
  LaunchRange longest, current;
  for (size_t i = 0; i < launches.size(); ++i) {
    if (launches[i].source || launches[i].device.is_cpu()) continue;
    const bool extends_current = current.end == i && launches[current.begin].device == launches[i].device;
    current = {extends_current ? current.begin : i, i + 1};
    if (current.size() > longest.size()) longest = current;
  }
  return longest;
}

// A run has a list of addresses, its arguments: the inputs, the outputs, and the arenas.
class Runner final : public Executable {
 public:
  Runner(const Schedule& schedule, std::shared_ptr<KernelTable> kernels, bool may_replay)
      : num_inputs_(schedule.dataflow.inputs.size()),
        first_arena_(num_inputs_ + schedule.dataflow.outputs.size()),
        first_write_back_(schedule.plan.first_write_back),
        host_constants_(schedule.plan.constants) {
    const auto& [dataflow, plan] = schedule;
    launches_.reserve(plan.launches.size());
    for (const Launch& launch : plan.launches) {
      launches_.push_back({&kernels->add(launch, dataflow), bindings_.size(), launch.accesses.size()});
      for (const BufferAccess& access : launch.accesses) bindings_.push_back(bind(schedule, launch, access));
    }
    bindings_.shrink_to_fit();
    kernels_ = std::move(kernels);
    for (const Value output : dataflow.outputs) {
      blocks_.push_back({dataflow.nodes[output].device, dataflow.nodes[output].size_in_bytes()});
    }
    for (const MemoryPlan::Arena& arena : plan.arenas) blocks_.push_back(arena);
    schedule_lifetimes();
    if (may_replay) prepare_replays(schedule);
  }

  void run(std::vector<InputMemory>& inputs, std::vector<std::shared_ptr<Storage>>& outputs) const override {
    ASTERN_ASSERT(inputs.size() == num_inputs_);
    const size_t first = outputs.size();
    outputs.resize(first + first_arena_ - num_inputs_);
    Run run{inputs, outputs.data() + first};
    try {
      run.arenas.resize(num_arguments() - first_arena_);
      run.addresses.resize(num_arguments());
      std::ranges::transform(inputs, run.addresses.begin(), &InputMemory::data);
      graphs_ ? run_with_graph(run) : run_one_by_one(run);
    } catch (...) {
      outputs.resize(first);
      if (run.may_have_written) inputs.clear();
      throw;
    }
  }

 private:
  // Where one access of a launch finds its memory. A constant is no argument, and has a fixed address.
  struct Binding {
    static constexpr int32_t kFixed = -1;
    int32_t argument = kFixed;
    bool is_on_host = false;  // Whether the memory is on the host although the kernel runs on a GPU.
    intptr_t offset = 0;      // In bytes; from address 0 if the argument is fixed.
    int64_t size = 0;
  };
  struct BoundLaunch {
    const KernelTable::Entry* entry;
    size_t first_binding, num_bindings;
  };
  // What happens to an argument's memory before the launch `time`. Releases come first.
  struct Event {
    uint32_t time;
    bool allocates;
    uint32_t argument;

    auto operator<=>(const Event&) const = default;
  };
  struct Run {
    std::vector<InputMemory>& inputs;
    std::shared_ptr<Storage>* outputs;
    ShortList<memory::Block> arenas = {};
    SmallVector<void*, 64> addresses = {};
    bool may_have_written = false;
  };

  size_t num_arguments() const { return num_inputs_ + blocks_.size(); }
  ArrayRef<Binding> bindings_of(const BoundLaunch& bound) const {
    return {bindings_.data() + bound.first_binding, bound.num_bindings};
  }

  Binding bind(const Schedule& schedule, const Launch& launch, const BufferAccess& access) {
    if (access.value == kNoValue) return {};
    const Node& value = schedule.dataflow.nodes[access.value];
    const auto [space, index, offset] = schedule.plan.locations[access.value];
    Binding binding{.is_on_host = value.device.is_cpu() && !launch.device.is_cpu(),
                    .offset = offset + access.region.offset * static_cast<int64_t>(elementSize(value.dtype)),
                    .size = value.size - access.region.offset};
    if (space == Space::kConstants) {
      binding.offset += reinterpret_cast<intptr_t>(constants_on(value.device));
    } else {
      const size_t first = space == Space::kInput ? 0 : space == Space::kOutput ? num_inputs_ : first_arena_;
      binding.argument = static_cast<int32_t>(first + index);
    }
    return binding;
  }

  const void* constants_on(Device device) {
    if (device.is_cpu()) return host_constants_.data();
    memory::Block& copy = gpu_constants_[device.index()];
    if (copy.data() == nullptr) {
      copy = memory::Block(static_cast<int64_t>(host_constants_.size() * sizeof(int64_t)), device);
      gpu::copy(device, copy.data(), kCPU, host_constants_.data(), copy.bytes());
    }
    return copy.data();
  }

  // Memory is allocated as late as possible, and released as early as possible, so that an output can get the memory of
  // an input. But all of it is allocated before the first write-back, so that running out does not leave a step half
  // done.
  void schedule_lifetimes() {
    std::vector<uint32_t> starts(num_arguments(), static_cast<uint32_t>(first_write_back_)), ends(num_arguments(), 0);
    for (uint32_t time = 0; time < launches_.size(); ++time) {
      for (const Binding& binding : bindings_of(launches_[time])) {
        if (binding.argument == Binding::kFixed) continue;
        starts[binding.argument] = std::min(starts[binding.argument], time);
        ends[binding.argument] = time + 1;
      }
    }
    for (uint32_t argument = 0; argument < num_arguments(); ++argument) {
      if (argument >= num_inputs_) events_.push_back({starts[argument], /*allocates=*/true, argument});
      if (argument < num_inputs_ || argument >= first_arena_) events_.push_back({ends[argument], false, argument});
    }
    std::ranges::sort(events_);
  }

  void prepare_replays(const Schedule& schedule) {
    replayed_ = longest_range_on_a_gpu(schedule.plan.launches);
    if (replayed_.size() < 2) return;
    std::vector<GraphCache::Argument> arguments(num_arguments());
    for (size_t i = replayed_.begin; i < replayed_.end; ++i) {
      for (const Binding& binding : bindings_of(launches_[i])) {
        if (binding.argument != Binding::kFixed) arguments[binding.argument] = argument_of(binding, schedule.dataflow);
      }
    }
    for (const WriteBack& write_back : schedule.dataflow.write_backs) {
      arguments[write_back.input].is_written = !arguments[write_back.input].is_on_host;
    }
    int64_t host_bytes = 0;
    for (const GraphCache::Argument& argument : arguments) host_bytes += argument.is_on_host ? argument.bytes : 0;
    if (host_bytes <= kMostHostBytes) graphs_ = std::make_unique<GraphCache>(replayed_device(), std::move(arguments));
  }

  Device replayed_device() const { return launches_[replayed_.begin].entry->device; }

  GraphCache::Argument argument_of(const Binding& binding, const Dataflow& dataflow) const {
    const auto argument = static_cast<size_t>(binding.argument);
    if (argument < num_inputs_) {
      return {dataflow.nodes[dataflow.inputs[argument]].size_in_bytes(), binding.is_on_host, /*is_read=*/true};
    }
    // The launches before and after the replayed range may use this output or arena too.
    const bool is_written = !binding.is_on_host && (argument < first_arena_ || replayed_.end < launches_.size());
    return {blocks_[argument - num_inputs_].bytes, binding.is_on_host, /*is_read=*/replayed_.begin > 0, is_written};
  }

  void allocate(size_t argument, Run& run) const {
    const auto [device, bytes] = blocks_[argument - num_inputs_];
    if (argument < first_arena_) {
      run.addresses[argument] = (run.outputs[argument - num_inputs_] = make_small<Storage>(bytes, device))->data();
    } else {
      run.addresses[argument] = (run.arenas[argument - first_arena_] = memory::Block(bytes, device)).data();
    }
  }

  void release(size_t argument, Run& run) const {
    argument < num_inputs_ ? run.inputs[argument].holder.reset()
                           : void(run.arenas[argument - first_arena_] = memory::Block());
  }

  static kernels::Buffer buffer_of(const Binding& binding, ArrayRef<void*> addresses) {
    const void* start = binding.argument != Binding::kFixed ? addresses[binding.argument] : nullptr;
    return {reinterpret_cast<void*>(reinterpret_cast<intptr_t>(start) + binding.offset), binding.size,
            binding.is_on_host};
  }

  void launch(const BoundLaunch& bound, ArrayRef<void*> addresses) const {
    SmallVector<kernels::Buffer, 64> buffers;
    for (const Binding& binding : bindings_of(bound)) buffers.push_back(buffer_of(binding, addresses));
    kernels::profiled([&] { bound.entry->kernel->run(buffers); },
                      [&] { return kernels::summarize(bound.entry->work); });
  }

  void run_one_by_one(Run& run) const {
    auto event = events_.begin();
    for (size_t time = 0;; ++time) {
      for (; event != events_.end() && event->time == time; ++event) {
        event->allocates ? allocate(event->argument, run) : release(event->argument, run);
      }
      if (time == launches_.size()) return;
      run.may_have_written |= time == first_write_back_;
      launch(launches_[time], run.addresses);
    }
  }

  // All the memory is held throughout, since a graph is queued at once.
  void run_with_graph(Run& run) const {
    for (size_t argument = first_arena_; argument < num_arguments(); ++argument) allocate(argument, run);
    for (size_t argument = num_inputs_; argument < first_arena_; ++argument) allocate(argument, run);
    run.may_have_written = first_write_back_ < launches_.size();
    const auto capture = [&](ArrayRef<void*> addresses) { return capture_on(addresses); };
    for (size_t i = 0; i < launches_.size();) {
      if (i == replayed_.begin && !kernels::is_profiling() && graphs_->try_to_run(run.addresses, capture)) {
        i = replayed_.end;
      } else {
        launch(launches_[i++], run.addresses);
      }
    }
    for (InputMemory& input : run.inputs) input.holder.reset();
  }

  std::unique_ptr<const kernels::LaunchGraph> capture_on(ArrayRef<void*> addresses) const {
    std::vector<std::vector<kernels::Buffer>> buffers(replayed_.size());
    std::vector<kernels::BoundKernel> launches;
    for (size_t i = 0; i < buffers.size(); ++i) {
      const BoundLaunch& bound = launches_[replayed_.begin + i];
      for (const Binding& binding : bindings_of(bound)) {
        // The graph cache has staged every host argument on the GPU, so only constants are still on the host.
        buffers[i].emplace_back(buffer_of(binding, addresses)).is_on_host &= binding.argument == Binding::kFixed;
      }
      launches.push_back({bound.entry->kernel.get(), buffers[i]});
    }
    return kernels::gpu_backend(replayed_device()).record(launches);
  }

  size_t num_inputs_, first_arena_;
  size_t first_write_back_;                // A position in `launches_`, or their number.
  std::vector<MemoryPlan::Arena> blocks_;  // What to allocate for each output, and then for each arena.
  std::vector<int64_t> host_constants_;
  std::map<DeviceIndex, memory::Block> gpu_constants_;  // A copy on each GPU that reads any.
  std::shared_ptr<const KernelTable> kernels_;
  std::vector<BoundLaunch> launches_;
  std::vector<Binding> bindings_;
  std::vector<Event> events_;
  LaunchRange replayed_;
  std::unique_ptr<GraphCache> graphs_;
};

}  // namespace

std::shared_ptr<const Executable> make_runner(const Schedule& schedule, std::shared_ptr<KernelTable> kernels,
                                              bool may_replay) {
  return std::make_shared<Runner>(schedule, std::move(kernels), may_replay);
}

std::shared_ptr<const Executable> make_runner(const Schedule& schedule) {
  const auto kernels = std::make_shared<KernelTable>();
  std::shared_ptr<const Executable> runner = make_runner(schedule, kernels, /*may_replay=*/false);
  kernels->prepare(kernels::cpu_backend());
  return runner;
}

}  // namespace astern::compiler
