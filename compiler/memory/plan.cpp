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

// A buffer holds its place from the first launch that touches it to the last.
void place_intermediates(const Dataflow& dataflow, const std::vector<Value>& owners, Device device, MemoryPlan& plan) {
  std::vector<LiveRange> ranges;
  std::vector<int32_t> range_of(owners.size(), -1);
  for (int64_t time = 0; time < std::ssize(plan.launches); ++time) {
    for (const BufferAccess& access : plan.launches[time].accesses) {
      if (access.value == kNoValue || plan.locations[owners[access.value]].space != Space::kArena) continue;
      if (dataflow.nodes[access.value].device != device) continue;
      int32_t& range = range_of[owners[access.value]];
      if (range < 0) {
        range = static_cast<int32_t>(ranges.size());
        ranges.push_back({dataflow.nodes[owners[access.value]].size_in_bytes(), time, time});
      }
      ranges[range].last = time;
    }
  }
  if (ranges.empty()) return;
  const auto arena = static_cast<int32_t>(plan.arenas.size());
  plan.arenas.push_back({device, lay_out_arena(ranges)});
  for (size_t owner = 0; owner < owners.size(); ++owner) {
    if (range_of[owner] >= 0) plan.locations[owner] = {Space::kArena, arena, ranges[range_of[owner]].offset};
  }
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
  for (const Device device : devices_of(dataflow)) place_intermediates(dataflow, owners, device, plan);
  for (Value value = 0; value < dataflow.size(); ++value) plan.locations[value] = plan.locations[owners[value]];
  return plan;
}

}  // namespace astern::compiler
