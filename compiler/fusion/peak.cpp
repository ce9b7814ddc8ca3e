#include "compiler/fusion/peak.h"

#include <algorithm>

namespace astern::compiler {
namespace {

constexpr double kAllowedShare = 0.03, kAllowedBytes = 256 << 10;

// In floating point, since a dataflow that cannot run may need more than an integer holds.
struct Peaks {
  double keeping_inputs = 0;
  double freeing_inputs = 0;  // As a backward pass does with its saved tensors.
};

// `times` says when each computed value is made. Times are below the number of values.
Peaks peaks_of(const Dataflow& dataflow, const std::vector<Value>& times) {
  const Value end = dataflow.size();
  std::vector<Value> owners(end), last_uses = times;
  for (Value value = 0; value < end; ++value) {
    const Node& node = dataflow.nodes[value];
    owners[value] = node.has_base() && dataflow.nodes[node.base].is_computed() ? owners[node.base] : value;
    Node::for_each_use(node,
                       [&](Value used) { last_uses[owners[used]] = std::max(last_uses[owners[used]], times[value]); });
  }
  for (const Value output : dataflow.outputs) last_uses[owners[output]] = end;
  std::vector<bool> is_in_place(end);
  for (const auto& [input, value] : dataflow.write_backs) {
    is_in_place[owners[value]] = true;
    last_uses[dataflow.inputs[input]] = end;
  }

  std::vector<double> changes(end + 2), inputs_freed(end + 2);
  double inputs = 0;
  for (Value value = 0; value < end; ++value) {
    const Node& node = dataflow.nodes[value];
    const auto bytes = static_cast<double>(node.size_in_bytes());
    if (node.is<kind::Input>()) {
      inputs += bytes;
      inputs_freed[last_uses[value] + 1] += bytes;
    } else if (node.is_computed() && owners[value] == value && !is_in_place[value] && last_uses[value] > times[value]) {
      changes[times[value]] += bytes;
      changes[last_uses[value] + 1] -= bytes;
    }
  }
  Peaks peaks;
  double live = 0;
  for (Value time = 0; time < end; ++time) {
    live += changes[time];
    inputs -= inputs_freed[time];
    peaks = {std::max(peaks.keeping_inputs, live), std::max(peaks.freeing_inputs, live + inputs)};
  }
  return peaks;
}

}  // namespace

double excess_memory(const Dataflow& dataflow, const std::vector<FusionGroup>& groups) {
  std::vector<Value> times(dataflow.nodes.size());
  for (Value value = 0; value < dataflow.size(); ++value)
    times[value] = dataflow.nodes[value].is_computed() ? value : 0;
  const Peaks unfused = peaks_of(dataflow, times);
  for (Value time = 0; time < std::ssize(groups); ++time) {
    for (const GroupMember& member : groups[time].members) times[member.value] = time;
  }
  const Peaks fused = peaks_of(dataflow, times);
  const double excess =
      std::max(fused.keeping_inputs - unfused.keeping_inputs, fused.freeing_inputs - unfused.freeing_inputs);
  return std::max(0.0, excess - kAllowedShare * unfused.freeing_inputs - kAllowedBytes);
}

}  // namespace astern::compiler
