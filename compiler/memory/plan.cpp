#include "compiler/memory/plan.h"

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
    if (node.kind != Kind::kConstant) continue;
    const int64_t first = std::ssize(plan.constants);
    plan.constants.resize(first + (node.size_in_bytes() + kWord - 1) / kWord);
    std::memcpy(&plan.constants[first], node.bytes.data(), node.bytes.size());
    plan.locations[value] = {Space::kConstants, 0, first * kWord};
  }
}

// A buffer holds its place from the first launch that touches it to the last.
void place_intermediates(const Dataflow& dataflow, const std::vector<Value>& owners, MemoryPlan& plan) {
  const auto for_each_buffer = [&](const Launch& launch, const auto& visit) {
    for (const Access& access : launch.accesses) {
      if (access.value == kNoValue) continue;
      const Value owner = owners[access.value];
      if (plan.locations[owner].space == Space::kArena) visit(owner);
    }
  };
  std::vector<int> accesses_left(owners.size());
  for (const Launch& launch : plan.launches) for_each_buffer(launch, [&](Value owner) { ++accesses_left[owner]; });

  Arena arena;
  std::vector<bool> is_placed(owners.size());
  for (const Launch& launch : plan.launches) {
    for_each_buffer(launch, [&](Value owner) {
      if (!is_placed[owner]) plan.locations[owner].offset = arena.take(dataflow.nodes[owner].size_in_bytes());
      is_placed[owner] = true;
    });
    for_each_buffer(launch, [&](Value owner) {
      if (--accesses_left[owner] > 0) return;
      arena.give_back(plan.locations[owner].offset, dataflow.nodes[owner].size_in_bytes());
    });
  }
  plan.arena_bytes = arena.bytes();
}

}  // namespace

MemoryPlan plan_memory(const Dataflow& dataflow, std::vector<Launch> launches) {
  const std::vector<Value> owners = overwrite_dead_values(dataflow, launches);
  MemoryPlan plan{std::move(launches), std::vector<Location>(owners.size()), 0, {}};
  for (int32_t i = 0; i < std::ssize(dataflow.inputs); ++i) plan.locations[dataflow.inputs[i]] = {Space::kInput, i};
  for (int32_t i = 0; i < std::ssize(dataflow.outputs); ++i) {
    plan.locations[owners[dataflow.outputs[i]]] = {Space::kOutput, i};
  }
  place_constants(dataflow, plan);
  place_intermediates(dataflow, owners, plan);
  for (Value value = 0; value < dataflow.size(); ++value) plan.locations[value] = plan.locations[owners[value]];
  return plan;
}

}  // namespace astern::compiler
