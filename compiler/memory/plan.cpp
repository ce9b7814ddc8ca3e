#include "compiler/memory/plan.h"

#include <algorithm>
#include <cstring>

#include "compiler/memory/arena.h"
#include "compiler/memory/overwriting.h"

namespace astern::compiler {
namespace {

using Space = Location::Space;

void place_constants(const Dataflow& dataflow, MemoryPlan& plan) {
  constexpr int64_t kWord = sizeof(int64_t);
  for (Value value = 0; value < dataflow.size(); ++value) {
    const Node& node = dataflow.nodes[value];
    const auto* constant = node.as<kind::Constant>();
    if (constant == nullptr) continue;
    const int64_t first = std::ssize(plan.constants);
    plan.constants.resize(first + (node.size_in_bytes() + kWord - 1) / kWord);
    std::memcpy(&plan.constants[first], constant->bytes.data(), constant->bytes.size());
    plan.locations[value] = {Space::kConstants, 0, first * kWord};
  }
}

size_t find_first_write_back(const MemoryPlan& plan, const std::vector<Value>& owners) {
  const auto writes_back = [&](const BufferAccess& access) {
    return access.is_write && plan.locations[owners[access.value]].space == Space::kInput;
  };
  const auto has_write_back = [&](const Launch& launch) { return std::ranges::any_of(launch.accesses, writes_back); };
  return std::ranges::find_if(plan.launches, has_write_back) - plan.launches.begin();
}

struct Temporaries {
  std::vector<Value> owners;
  std::vector<LiveRange> ranges;
};

// A buffer is live from the first launch that touches it to the last.
Temporaries find_temporaries(const Dataflow& dataflow, const std::vector<Value>& owners, Device device,
                             const MemoryPlan& plan) {
  Temporaries found;
  std::vector<int32_t> range_of(owners.size(), -1);
  for (int64_t time = 0; time < std::ssize(plan.launches); ++time) {
    for (const BufferAccess& access : plan.launches[time].accesses) {
      if (access.value == kNoValue || plan.locations[owners[access.value]].space != Space::kArena) continue;
      if (dataflow.nodes[access.value].device != device) continue;
      const Value owner = owners[access.value];
      if (range_of[owner] < 0) {
        range_of[owner] = static_cast<int32_t>(found.ranges.size());
        found.owners.push_back(owner);
        found.ranges.push_back({dataflow.nodes[owner].size_in_bytes(), time, time});
      }
      found.ranges[range_of[owner]].last = time;
    }
  }
  return found;
}

void add_arena(Temporaries temporaries, Device device, MemoryPlan& plan) {
  if (temporaries.ranges.empty()) return;
  const auto arena = static_cast<int32_t>(plan.arenas.size());
  plan.arenas.push_back({device, lay_out_arena(temporaries.ranges)});
  for (size_t i = 0; i < temporaries.owners.size(); ++i) {
    plan.locations[temporaries.owners[i]] = {Space::kArena, arena, temporaries.ranges[i].offset};
  }
}

// One arena would be held whole while the inputs are still alive, and when the outputs already are. So on the CPU a
// large temporary gets an arena to itself. A GPU's graph needs all its memory at once.
void place_temporaries(const Temporaries& all, Device device, MemoryPlan& plan) {
  Temporaries small, late;  // The late ones are all allocated before the first write-back.
  for (size_t i = 0; i < all.owners.size(); ++i) {
    const LiveRange& range = all.ranges[i];
    const bool is_late = range.first > static_cast<int64_t>(plan.first_write_back);
    const bool is_large = device.is_cpu() && range.bytes >= kLargeBuffer;
    if (is_large && !is_late) {
      add_arena({{all.owners[i]}, {range}}, device, plan);
      continue;
    }
    Temporaries& shared = is_large ? late : small;
    shared.owners.push_back(all.owners[i]);
    shared.ranges.push_back(range);
  }
  add_arena(std::move(small), device, plan);
  add_arena(std::move(late), device, plan);
}

std::vector<Device> devices_of(const Dataflow& dataflow) {
  std::vector<Device> devices;
  for (const Node& node : dataflow.nodes) {
    if (std::ranges::count(devices, node.device) == 0) devices.push_back(node.device);
  }
  return devices;
}

}  // namespace

int64_t MemoryPlan::arena_bytes() const {
  int64_t bytes = 0;
  for (const Arena& arena : arenas) bytes += arena.bytes;
  return bytes;
}

MemoryPlan plan_memory(const Dataflow& dataflow, std::vector<Launch> launches) {
  const std::vector<Value> owners = overwrite_dead_values(dataflow, launches);
  MemoryPlan plan{std::move(launches), std::vector<Location>(owners.size()), {}, {}};
  for (int32_t i = 0; i < std::ssize(dataflow.inputs); ++i) plan.locations[dataflow.inputs[i]] = {Space::kInput, i};
  for (int32_t i = 0; i < std::ssize(dataflow.outputs); ++i) {
    plan.locations[owners[dataflow.outputs[i]]] = {Space::kOutput, i};
  }
  place_constants(dataflow, plan);
  plan.first_write_back = find_first_write_back(plan, owners);
  for (const Device device : devices_of(dataflow)) {
    place_temporaries(find_temporaries(dataflow, owners, device, plan), device, plan);
  }
  for (Value value = 0; value < dataflow.size(); ++value) plan.locations[value] = plan.locations[owners[value]];
  return plan;
}

}  // namespace astern::compiler
