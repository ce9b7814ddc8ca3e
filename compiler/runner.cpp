#include "compiler/runner.h"

#include "core/check.h"
#include "kernels/profiling.h"

namespace astern::compiler {
namespace {

using Space = Location::Space;

class Runner final : public Executable {
 public:
  // Takes a kernel for each launch.
  Runner(std::shared_ptr<const Schedule> schedule, std::unique_ptr<const kernels::Kernel>*& next_kernel)
      : schedule_(std::move(schedule)), num_inputs_(schedule_->dataflow.inputs.size()) {
    const auto& [dataflow, plan] = *schedule_;
    steps_.reserve(plan.launches.size() + 1);
    for (const Value output : dataflow.outputs) output_bytes_.push_back(dataflow.nodes[output].size_in_bytes());
    for (const Launch& launch : plan.launches) {
      Step& step = steps_.emplace_back();
      step.work = &launch.work;
      step.kernel = std::move(*next_kernel++);
      for (const Access& access : launch.accesses) step.bindings.push_back(bind(dataflow, plan, access));
    }
    steps_.emplace_back();
    schedule_lifetimes();
  }

  void run(std::vector<Input>& inputs, std::vector<std::shared_ptr<Storage>>& outputs) const override {
    ASTERN_ASSERT(inputs.size() == num_inputs_);
    const size_t first = outputs.size();
    outputs.resize(first + output_bytes_.size());
    try {
      run_steps(inputs, outputs.data() + first);
    } catch (...) {
      outputs.resize(first);
      throw;
    }
  }

 private:
  struct Binding {
    Location location;
    int64_t size = 0;
  };
  using Indices = SmallVector<int32_t, 4>;
  struct Step {
    Indices dead_inputs;  // These two are dealt with before the kernel runs.
    Indices new_outputs;
    const kernels::Work* work = nullptr;  // These two are null in the last step.
    std::unique_ptr<const kernels::Kernel> kernel;
    std::vector<Binding> bindings;
  };

  static Binding bind(const Dataflow& dataflow, const MemoryPlan& plan, const Access& access) {
    if (access.value == kNoValue) return {};
    const Node& node = dataflow.nodes[access.value];
    Binding binding{plan.locations[access.value], node.size - access.region.offset};
    binding.location.offset += access.region.offset * static_cast<int64_t>(elementSize(node.dtype));
    return binding;
  }

  // Outputs come as late as they can, and inputs go as early, so that an output can get the memory of an input.
  void schedule_lifetimes() {
    std::vector<size_t> deaths(num_inputs_, 0);
    std::vector<size_t> births(output_bytes_.size(), steps_.size() - 1);
    for (size_t time = 0; time < steps_.size(); ++time) {
      for (const auto& [location, size] : steps_[time].bindings) {
        if (location.space == Space::kInput) deaths[location.index] = time + 1;
        if (location.space == Space::kOutput) births[location.index] = std::min(births[location.index], time);
      }
    }
    for (int32_t i = 0; i < std::ssize(deaths); ++i) steps_[deaths[i]].dead_inputs.push_back(i);
    for (int32_t i = 0; i < std::ssize(births); ++i) steps_[births[i]].new_outputs.push_back(i);
  }

  void run_steps(std::vector<Input>& inputs, std::shared_ptr<Storage>* outputs) const {
    const MemoryPlan& plan = schedule_->plan;
    const memory::Block arena(plan.arena_bytes);
    const auto start_of = [&](const Location& location) -> void* {
      switch (location.space) {
        case Space::kInput: return inputs[location.index].data;
        case Space::kOutput: return outputs[location.index]->data();
        case Space::kConstants: return const_cast<int64_t*>(plan.constants.data());  // No kernel writes there.
        default: return arena.data();
      }
    };
    SmallVector<kernels::Buffer, 64> buffers;
    for (const Step& step : steps_) {
      for (const int32_t input : step.dead_inputs) inputs[input].holder.reset();
      for (const int32_t output : step.new_outputs) outputs[output] = std::make_shared<Storage>(output_bytes_[output]);
      if (step.kernel == nullptr) return;
      buffers.clear();
      for (const auto& [location, size] : step.bindings) {
        buffers.push_back({static_cast<char*>(start_of(location)) + location.offset, size});
      }
      kernels::profiled([&] { step.kernel->run(buffers); }, [&] { return kernels::summarize(*step.work); });
    }
  }

  std::shared_ptr<const Schedule> schedule_;
  std::vector<Step> steps_;
  std::vector<int64_t> output_bytes_;
  size_t num_inputs_;
};

}  // namespace

std::vector<std::shared_ptr<const Executable>> make_runners(ArrayRef<std::shared_ptr<const Schedule>> schedules,
                                                            kernels::Backend& backend) {
  std::vector<const kernels::Work*> works;
  for (const std::shared_ptr<const Schedule>& schedule : schedules) {
    if (!schedule) continue;
    for (const Launch& launch : schedule->plan.launches) works.push_back(&launch.work);
  }
  std::vector<std::unique_ptr<const kernels::Kernel>> kernels = backend.prepare_all(works);
  std::unique_ptr<const kernels::Kernel>* next = kernels.data();
  std::vector<std::shared_ptr<const Executable>> runners;
  runners.reserve(schedules.size());
  for (const auto& schedule : schedules)
    runners.push_back(schedule ? std::make_shared<Runner>(schedule, next) : nullptr);
  return runners;
}

std::shared_ptr<const Executable> make_runner(Schedule schedule) {
  return make_runners(std::make_shared<const Schedule>(std::move(schedule)), kernels::cpu_backend())[0];
}

}  // namespace astern::compiler
