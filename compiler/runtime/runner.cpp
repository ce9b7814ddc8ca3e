#include "compiler/runtime/runner.h"

#include <algorithm>
#include <map>

#include "compiler/runtime/graph_cache.h"
#include "compiler/runtime/transfer.h"
#include "core/check.h"
#include "kernels/profiling.h"

namespace astern::compiler {
namespace {

using Space = Location::Space;
using Kernels = std::vector<std::unique_ptr<const kernels::Kernel>>;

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

class Runner final : public Executable {
 public:
  // Moves one kernel for each launch out of `next_kernel`, which it advances.
  Runner(std::shared_ptr<const Schedule> schedule, Kernels::iterator& next_kernel, bool may_replay)
      : schedule_(std::move(schedule)), num_inputs_(schedule_->dataflow.inputs.size()) {
    launches_.reserve(plan().launches.size() + 1);
    for (const Launch& launch : plan().launches) {
      BoundLaunch& bound = launches_.emplace_back();
      bound.work = &launch.work;
      bound.kernel = std::move(*next_kernel++);
      for (const BufferAccess& access : launch.accesses) bound.bindings.push_back(bind(launch, access));
    }
    launches_.emplace_back();
    for (const Value output : dataflow().outputs)
      outputs_.push_back({node(output).size_in_bytes(), node(output).device});
    first_write_back_ = first_write_back();
    schedule_lifetimes();
    if (may_replay) prepare_replays();
  }

  void run(std::vector<InputMemory>& inputs, std::vector<std::shared_ptr<Storage>>& outputs) const override {
    ASTERN_ASSERT(inputs.size() == num_inputs_);
    const size_t first = outputs.size();
    outputs.resize(first + outputs_.size());
    bool may_have_written = false;
    try {
      graphs_ ? run_with_graph(inputs, outputs.data() + first, may_have_written)
              : run_one_by_one(inputs, outputs.data() + first, may_have_written);
    } catch (...) {
      outputs.resize(first);
      if (may_have_written) inputs.clear();
      throw;
    }
  }

 private:
  // Where one access of a launch finds its memory. A run has a list of addresses, its arguments: the inputs, the
  // outputs, and the arenas. A constant is not among them, and has a fixed address.
  struct Binding {
    static constexpr int32_t kFixed = -1;
    int32_t argument = kFixed;
    bool is_on_host = false;  // Whether the memory is on the host although the kernel runs on a GPU.
    intptr_t offset = 0;      // In bytes; from address 0 if the argument is fixed.
    int64_t size = 0;
  };
  struct Output {
    int64_t bytes;
    Device device;
  };
  using Indices = SmallVector<int32_t, 4>;
  using Addresses = SmallVector<void*, 64>;
  using Buffers = SmallVector<kernels::Buffer, 64>;
  struct BoundLaunch {
    Indices dead_inputs;  // Before the kernel runs, `dead_inputs` are released and `new_outputs` are allocated.
    Indices new_outputs;
    // `work` and `kernel` are null in the extra entry that ends `launches_`, which only releases and allocates.
    const kernels::Work* work = nullptr;
    std::unique_ptr<const kernels::Kernel> kernel;
    std::vector<Binding> bindings;
  };

  const Dataflow& dataflow() const { return schedule_->dataflow; }
  const MemoryPlan& plan() const { return schedule_->plan; }
  const Node& node(Value value) const { return dataflow().nodes[value]; }
  size_t first_arena() const { return num_inputs_ + dataflow().outputs.size(); }

  Binding bind(const Launch& launch, const BufferAccess& access) {
    if (access.value == kNoValue) return {};
    const Node& value = node(access.value);
    const auto [space, index, offset] = plan().locations[access.value];
    Binding binding{.is_on_host = value.device.is_cpu() && !launch.device.is_cpu(),
                    .offset = offset + access.region.offset * static_cast<int64_t>(elementSize(value.dtype)),
                    .size = value.size - access.region.offset};
    if (space == Space::kConstants) {
      binding.offset += reinterpret_cast<intptr_t>(constants_on(value.device));
    } else {
      const size_t first = space == Space::kInput ? 0 : space == Space::kOutput ? num_inputs_ : first_arena();
      binding.argument = static_cast<int32_t>(first + index);
    }
    return binding;
  }

  const void* constants_on(Device device) {
    const std::vector<int64_t>& words = plan().constants;
    if (device.is_cpu()) return words.data();
    memory::Block& copy = constants_[device.index()];
    if (copy.data() == nullptr) {
      copy = memory::Block(static_cast<int64_t>(words.size() * sizeof(int64_t)), device);
      gpu::copy(device, copy.data(), kCPU, words.data(), copy.bytes());
    }
    return copy.data();
  }

  size_t first_write_back() const {
    std::vector<bool> is_written(num_inputs_);
    for (const WriteBack& write_back : dataflow().write_backs) is_written[write_back.input] = true;
    const auto writes_back = [&](const BufferAccess& access) {
      if (!access.is_write || access.value == kNoValue) return false;
      const Location& location = plan().locations[access.value];
      return location.space == Space::kInput && is_written[location.index];
    };
    const auto has_write_back = [&](const Launch& launch) { return std::ranges::any_of(launch.accesses, writes_back); };
    return std::ranges::find_if(plan().launches, has_write_back) - plan().launches.begin();
  }

  // Outputs are allocated as late as possible, and inputs are released as early as possible, so that an output can get
  // the memory of an input. But all outputs are allocated before the first write-back, so that running out of memory
  // does not leave a step half done.
  void schedule_lifetimes() {
    std::vector<size_t> release_times(num_inputs_, 0);
    std::vector<size_t> allocation_times(outputs_.size(), first_write_back_);
    for (size_t time = 0; time < launches_.size(); ++time) {
      for (const Binding& binding : launches_[time].bindings) {
        const auto argument = static_cast<size_t>(binding.argument);
        if (argument < num_inputs_) {
          release_times[argument] = time + 1;
        } else if (argument < first_arena()) {
          allocation_times[argument - num_inputs_] = std::min(allocation_times[argument - num_inputs_], time);
        }
      }
    }
    for (int32_t i = 0; i < std::ssize(release_times); ++i) launches_[release_times[i]].dead_inputs.push_back(i);
    for (int32_t i = 0; i < std::ssize(allocation_times); ++i) launches_[allocation_times[i]].new_outputs.push_back(i);
  }

  void prepare_replays() {
    replayed_ = longest_range_on_a_gpu(plan().launches);
    if (replayed_.size() < 2) return;
    std::vector<GraphCache::Argument> arguments(first_arena() + plan().arenas.size());
    for (size_t i = replayed_.begin; i < replayed_.end; ++i) {
      for (const Binding& binding : launches_[i].bindings) {
        if (binding.argument != Binding::kFixed)
          arguments[binding.argument] = argument_at(binding.argument, binding.is_on_host);
      }
    }
    for (const WriteBack& write_back : dataflow().write_backs) {
      arguments[write_back.input].is_written = !arguments[write_back.input].is_on_host;
    }
    int64_t host_bytes = 0;
    for (const GraphCache::Argument& argument : arguments) host_bytes += argument.is_on_host ? argument.bytes : 0;
    if (host_bytes <= kMostHostBytes) graphs_ = std::make_unique<GraphCache>(replayed_device(), std::move(arguments));
  }

  Device replayed_device() const { return plan().launches[replayed_.begin].device; }

  GraphCache::Argument argument_at(size_t argument, bool is_on_host) const {
    if (argument < num_inputs_)
      return {node(dataflow().inputs[argument]).size_in_bytes(), is_on_host, /*is_read=*/true};
    // The launches before and after the replayed range may use this output or arena too.
    const bool is_output = argument < first_arena(), is_read = replayed_.begin > 0;
    const bool is_written = !is_on_host && (is_output || replayed_.end < plan().launches.size());
    const int64_t bytes =
        is_output ? outputs_[argument - num_inputs_].bytes : plan().arenas[argument - first_arena()].bytes;
    return {bytes, is_on_host, is_read, is_written};
  }

  // The arenas of one run, and the addresses of all its arguments.
  struct RunMemory {
    memory::Block host_arena;
    std::vector<memory::Block> gpu_arenas;
    Addresses addresses;
  };

  RunMemory allocate_arenas(const std::vector<InputMemory>& inputs) const {
    RunMemory run_memory;
    for (const InputMemory& input : inputs) run_memory.addresses.push_back(input.data);
    run_memory.addresses.resize(first_arena());
    for (const auto& [device, bytes] : plan().arenas) {
      memory::Block& arena = device.is_cpu() ? run_memory.host_arena : run_memory.gpu_arenas.emplace_back();
      arena = memory::Block(bytes, device);
      run_memory.addresses.push_back(arena.data());
    }
    return run_memory;
  }

  void make_outputs(const BoundLaunch& bound, std::shared_ptr<Storage>* outputs, Addresses& addresses) const {
    for (const int32_t output : bound.new_outputs) {
      outputs[output] = make_small<Storage>(outputs_[output].bytes, outputs_[output].device);
      addresses[num_inputs_ + output] = outputs[output]->data();
    }
  }

  static kernels::Buffer buffer_of(const Binding& binding, ArrayRef<void*> addresses) {
    const void* start = binding.argument != Binding::kFixed ? addresses[binding.argument] : nullptr;
    return {reinterpret_cast<void*>(reinterpret_cast<intptr_t>(start) + binding.offset), binding.size,
            binding.is_on_host};
  }

  static void launch(const BoundLaunch& bound, ArrayRef<void*> addresses) {
    if (bound.kernel == nullptr) return;
    Buffers buffers;
    for (const Binding& binding : bound.bindings) buffers.push_back(buffer_of(binding, addresses));
    kernels::profiled([&] { bound.kernel->run(buffers); }, [&] { return kernels::summarize(*bound.work); });
  }

  void run_one_by_one(std::vector<InputMemory>& inputs, std::shared_ptr<Storage>* outputs,
                      bool& may_have_written) const {
    RunMemory run_memory = allocate_arenas(inputs);
    for (const BoundLaunch& bound : launches_) {
      for (const int32_t input : bound.dead_inputs) inputs[input].holder.reset();
      make_outputs(bound, outputs, run_memory.addresses);
      may_have_written |= &bound == &launches_[first_write_back_];
      launch(bound, run_memory.addresses);
    }
  }

  // All the memory is held throughout, since a graph is queued at once.
  void run_with_graph(std::vector<InputMemory>& inputs, std::shared_ptr<Storage>* outputs,
                      bool& may_have_written) const {
    RunMemory run_memory = allocate_arenas(inputs);
    for (const BoundLaunch& bound : launches_) make_outputs(bound, outputs, run_memory.addresses);
    may_have_written = !dataflow().write_backs.empty();
    const auto capture = [&](ArrayRef<void*> addresses) { return capture_on(addresses); };
    for (size_t i = 0; i < launches_.size();) {
      if (i == replayed_.begin && !kernels::is_profiling() && graphs_->try_to_run(run_memory.addresses, capture)) {
        i = replayed_.end;
      } else {
        launch(launches_[i++], run_memory.addresses);
      }
    }
    for (InputMemory& input : inputs) input.holder.reset();
  }

  std::unique_ptr<const kernels::LaunchGraph> capture_on(ArrayRef<void*> addresses) const {
    std::vector<std::vector<kernels::Buffer>> buffers(replayed_.size());
    std::vector<kernels::BoundKernel> launches;
    for (size_t i = 0; i < buffers.size(); ++i) {
      const BoundLaunch& bound = launches_[replayed_.begin + i];
      for (const Binding& binding : bound.bindings) {
        // The graph cache has staged every host argument on the GPU, so only constants are still on the host.
        buffers[i].emplace_back(buffer_of(binding, addresses)).is_on_host &= binding.argument == Binding::kFixed;
      }
      launches.push_back({bound.kernel.get(), buffers[i]});
    }
    return kernels::gpu_backend(replayed_device()).record(launches);
  }

  std::shared_ptr<const Schedule> schedule_;
  size_t num_inputs_;
  std::vector<Output> outputs_;
  std::map<DeviceIndex, memory::Block> constants_;  // A copy of the constants on each GPU that reads any.
  std::vector<BoundLaunch> launches_;
  size_t first_write_back_ = 0;  // A position in `launches_`.
  LaunchRange replayed_;
  std::unique_ptr<GraphCache> graphs_;
};

// Prepares a kernel for each launch. Each back end is given all of its work in one call.
Kernels prepare(Schedules schedules, kernels::Backend& host_backend) {
  Kernels kernels;
  std::map<kernels::Backend*, std::pair<std::vector<const kernels::Work*>, std::vector<size_t>>> batches;
  for (const std::shared_ptr<const Schedule>& schedule : schedules) {
    if (!schedule) continue;
    for (const Launch& launch : schedule->plan.launches) {
      std::unique_ptr<const kernels::Kernel>& kernel = kernels.emplace_back();
      if (launch.source) {
        const int64_t bytes = schedule->dataflow.nodes[launch.members[0]].size_in_bytes();
        kernel = std::make_unique<TransferKernel>(*launch.source, launch.device, bytes);
        continue;
      }
      auto& [works, positions] = batches[launch.device.is_cpu() ? &host_backend : &kernels::gpu_backend(launch.device)];
      works.push_back(&launch.work);
      positions.push_back(kernels.size() - 1);
    }
  }
  for (const auto& [backend, batch] : batches) {
    Kernels prepared = backend->prepare_all(batch.first);
    for (size_t i = 0; i < prepared.size(); ++i) kernels[batch.second[i]] = std::move(prepared[i]);
  }
  return kernels;
}

}  // namespace

std::vector<std::shared_ptr<const Executable>> make_runners(Schedules schedules, kernels::Backend& host_backend) {
  Kernels kernels = prepare(schedules, host_backend);
  auto next = kernels.begin();
  std::vector<std::shared_ptr<const Executable>> runners;
  runners.reserve(schedules.size());
  for (const auto& schedule : schedules)
    runners.push_back(schedule ? std::make_shared<Runner>(schedule, next, /*may_replay=*/true) : nullptr);
  return runners;
}

std::shared_ptr<const Executable> make_runner(Schedule schedule) {
  const auto shared = std::make_shared<const Schedule>(std::move(schedule));
  Kernels kernels = prepare(shared, kernels::cpu_backend());
  auto next = kernels.begin();
  return std::make_shared<Runner>(shared, next, /*may_replay=*/false);
}

}  // namespace astern::compiler
