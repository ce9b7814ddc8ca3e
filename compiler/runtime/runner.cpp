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

constexpr int64_t kMostHostBytes = 1 << 16;  // That each replay of a graph copies.

struct LaunchRange {
  size_t size() const { return end - begin; }

  size_t begin = 0, end = 0;
};

// Of launches that are kernels of one GPU.
LaunchRange longest_range_on_a_gpu(const std::vector<Launch>& launches) {
  LaunchRange longest, current;
  for (size_t i = 0; i < launches.size(); ++i) {
    if (launches[i].source || launches[i].device.is_cpu()) continue;
    const bool goes_on = current.end == i && launches[current.begin].device == launches[i].device;
    current = {goes_on ? current.begin : i, i + 1};
    if (current.size() > longest.size()) longest = current;
  }
  return longest;
}

class Runner final : public Executable {
 public:
  // Takes a kernel for each launch.
  Runner(std::shared_ptr<const Schedule> schedule, Kernels::iterator& next_kernel, bool may_replay)
      : schedule_(std::move(schedule)), num_inputs_(schedule_->dataflow.inputs.size()) {
    launches_.reserve(plan().launches.size() + 1);
    for (const Launch& launch : plan().launches) {
      BoundLaunch& bound = launches_.emplace_back();
      bound.work = &launch.work;
      bound.kernel = std::move(*next_kernel++);
      for (const Access& access : launch.accesses) bound.bindings.push_back(bind(launch, access));
    }
    launches_.emplace_back();
    for (const Value output : dataflow().outputs)
      outputs_.push_back({node(output).size_in_bytes(), node(output).device});
    schedule_lifetimes();
    if (may_replay) prepare_replays();
  }

  void run(std::vector<Input>& inputs, std::vector<std::shared_ptr<Storage>>& outputs) const override {
    ASTERN_ASSERT(inputs.size() == num_inputs_);
    const size_t first = outputs.size();
    outputs.resize(first + outputs_.size());
    try {
      graphs_ ? run_with_graph(inputs, outputs.data() + first) : run_one_by_one(inputs, outputs.data() + first);
    } catch (...) {
      outputs.resize(first);
      throw;
    }
  }

 private:
  // A run has a list of addresses: the inputs, the outputs, and the arenas.
  struct Binding {
    static constexpr int32_t kFixed = -1;
    int32_t argument = kFixed;
    bool is_on_host = false;  // While the kernel is on a GPU.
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
    Indices dead_inputs;  // These two are dealt with before the kernel runs.
    Indices new_outputs;
    const kernels::Work* work = nullptr;  // These two are null in the last step.
    std::unique_ptr<const kernels::Kernel> kernel;
    std::vector<Binding> bindings;
  };

  const Dataflow& dataflow() const { return schedule_->dataflow; }
  const MemoryPlan& plan() const { return schedule_->plan; }
  const Node& node(Value value) const { return dataflow().nodes[value]; }
  size_t first_arena() const { return num_inputs_ + dataflow().outputs.size(); }

  Binding bind(const Launch& launch, const Access& access) {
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
    const auto writes_back = [&](const Access& access) {
      if (!access.is_write || access.value == kNoValue) return false;
      const Location& location = plan().locations[access.value];
      return location.space == Space::kInput && is_written[location.index];
    };
    const auto has_one = [&](const Launch& launch) { return std::ranges::any_of(launch.accesses, writes_back); };
    return std::ranges::find_if(plan().launches, has_one) - plan().launches.begin();
  }

  // Outputs come as late as they can, and inputs go as early, so that an output can get the memory of an input. But
  // all come before the first write-back, so that running out of memory does not leave a step half done.
  void schedule_lifetimes() {
    std::vector<size_t> deaths(num_inputs_, 0);
    std::vector<size_t> births(outputs_.size(), first_write_back());
    for (size_t time = 0; time < launches_.size(); ++time) {
      for (const Binding& binding : launches_[time].bindings) {
        const auto argument = static_cast<size_t>(binding.argument);
        if (argument < num_inputs_) {
          deaths[argument] = time + 1;
        } else if (argument < first_arena()) {
          births[argument - num_inputs_] = std::min(births[argument - num_inputs_], time);
        }
      }
    }
    for (int32_t i = 0; i < std::ssize(deaths); ++i) launches_[deaths[i]].dead_inputs.push_back(i);
    for (int32_t i = 0; i < std::ssize(births); ++i) launches_[births[i]].new_outputs.push_back(i);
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
    // The launches before and after the range may use it too.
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

  RunMemory allocate_arenas(const std::vector<Input>& inputs) const {
    RunMemory held;
    for (const Input& input : inputs) held.addresses.push_back(input.data);
    held.addresses.resize(first_arena());
    for (const auto& [device, bytes] : plan().arenas) {
      memory::Block& arena = device.is_cpu() ? held.host_arena : held.gpu_arenas.emplace_back();
      arena = memory::Block(bytes, device);
      held.addresses.push_back(arena.data());
    }
    return held;
  }

  void make_outputs(const BoundLaunch& bound, std::shared_ptr<Storage>* outputs, Addresses& addresses) const {
    for (const int32_t output : bound.new_outputs) {
      outputs[output] = std::make_shared<Storage>(outputs_[output].bytes, outputs_[output].device);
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

  void run_one_by_one(std::vector<Input>& inputs, std::shared_ptr<Storage>* outputs) const {
    RunMemory held = allocate_arenas(inputs);
    for (const BoundLaunch& bound : launches_) {
      for (const int32_t input : bound.dead_inputs) inputs[input].holder.reset();
      make_outputs(bound, outputs, held.addresses);
      launch(bound, held.addresses);
    }
  }

  // All the memory is held throughout, since a graph is queued at once.
  void run_with_graph(std::vector<Input>& inputs, std::shared_ptr<Storage>* outputs) const {
    RunMemory held = allocate_arenas(inputs);
    for (const BoundLaunch& bound : launches_) make_outputs(bound, outputs, held.addresses);
    const auto capture = [&](ArrayRef<void*> addresses) { return capture_on(addresses); };
    for (size_t i = 0; i < launches_.size();) {
      if (i == replayed_.begin && !kernels::is_profiling() && graphs_->try_to_run(held.addresses, capture)) {
        i = replayed_.end;
      } else {
        launch(launches_[i++], held.addresses);
      }
    }
    for (Input& input : inputs) input.holder.reset();
  }

  std::unique_ptr<const kernels::LaunchGraph> capture_on(ArrayRef<void*> addresses) const {
    std::vector<std::vector<kernels::Buffer>> buffers(replayed_.size());
    std::vector<kernels::BoundKernel> launches;
    for (size_t i = 0; i < buffers.size(); ++i) {
      const BoundLaunch& bound = launches_[replayed_.begin + i];
      for (const Binding& binding : bound.bindings) {
        // Of what is on the host, the cache of graphs has moved all but the constants.
        buffers[i].emplace_back(buffer_of(binding, addresses)).is_on_host &= binding.argument == Binding::kFixed;
      }
      launches.push_back({bound.kernel.get(), buffers[i]});
    }
    return kernels::gpu_backend(replayed_device()).record(launches);
  }

  std::shared_ptr<const Schedule> schedule_;
  size_t num_inputs_;
  std::vector<Output> outputs_;
  std::map<DeviceIndex, memory::Block> constants_;  // On each GPU that reads any.
  std::vector<BoundLaunch> launches_;
  LaunchRange replayed_;
  std::unique_ptr<GraphCache> graphs_;
};

// A kernel for each launch. Each back end gets all of its own at once.
Kernels prepare(Schedules schedules, kernels::Backend& host_backend) {
  Kernels kernels;
  std::map<kernels::Backend*, std::pair<std::vector<const kernels::Work*>, std::vector<size_t>>> orders;
  for (const std::shared_ptr<const Schedule>& schedule : schedules) {
    if (!schedule) continue;
    for (const Launch& launch : schedule->plan.launches) {
      std::unique_ptr<const kernels::Kernel>& kernel = kernels.emplace_back();
      if (launch.source) {
        const int64_t bytes = schedule->dataflow.nodes[launch.members[0]].size_in_bytes();
        kernel = std::make_unique<TransferKernel>(*launch.source, launch.device, bytes);
        continue;
      }
      auto& [works, positions] = orders[launch.device.is_cpu() ? &host_backend : &kernels::gpu_backend(launch.device)];
      works.push_back(&launch.work);
      positions.push_back(kernels.size() - 1);
    }
  }
  for (const auto& [backend, order] : orders) {
    Kernels prepared = backend->prepare_all(order.first);
    for (size_t i = 0; i < prepared.size(); ++i) kernels[order.second[i]] = std::move(prepared[i]);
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
