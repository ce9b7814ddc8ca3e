#include "compiler/text.h"

#include <algorithm>
#include <cstring>

#include "compiler/graph.h"
#include "compiler/indexing.h"
#include "core/dispatch.h"

namespace astern::compiler {
namespace {

constexpr int64_t kMostElementsShown = 8;

bool is_number(const Node& node) { return node.kind == Kind::kConstant && node.size == 1; }

void append_to_list(std::string& list, const std::string& item) { list += list.empty() ? item : ", " + item; }

std::string elements_of(const Node& constant) {
  std::string list;
  for (int64_t i = 0; i < std::min(constant.size, kMostElementsShown); ++i) {
    dispatch(constant.dtype, [&]<class T>(T element) {
      std::memcpy(&element, constant.bytes.data() + i * sizeof element, sizeof element);
      append_to_list(list, to_text(Scalar(element)));
    });
  }
  return constant.size > kMostElementsShown ? list + ", ..." : list;
}

std::string region_text(const Dataflow& dataflow, const Node& user, Value value, const Region& region) {
  const Node& node = dataflow.nodes[value];
  if (is_number(node)) return elements_of(node);
  // No array of a convolution spans its extents, whose product may not even fit an integer.
  const bool is_whole = user.kind != Kind::kConvolution && node.size == num_points(user.extents) &&
                        Layout{user.extents, region.strides}.is_contiguous();
  return is_whole || node.size == 1 ? fmt::format("%{}", value)
                                    : fmt::format("%{}@{}{}", value, region.offset, region.strides);
}

Dims as_list(DimSet set) {
  Dims dims;
  for (int64_t d = 0; d < kMostDimensions; ++d) {
    if (contains(set, d)) dims.push_back(d);
  }
  return dims;
}

std::string_view name_of(const Node& node) {
  switch (node.kind) {
    case Kind::kInput: return "input";
    case Kind::kConstant: return "constant";
    case Kind::kEmpty: return "empty";
    case Kind::kPositions: return "positions";
    case Kind::kMap: return info(node.op).name;
    case Kind::kReduce: return name(node.reducer);
    case Kind::kGather: return "gather";
    case Kind::kUpdate: return "update";
    case Kind::kScatter: return "scatter";
    case Kind::kScatterAdd: return "scatter_add";
    case Kind::kConvolution: return "convolution";
    case Kind::kMatmul: return "matmul";
    case Kind::kSort: return "argsort";
    case Kind::kScan: return "scan";
    case Kind::kTransfer: return "transfer";
  }
  return "?";
}

std::string type_of(const Node& node) {
  return fmt::format("{}{}{}", node.dtype, node.is_computed() ? node.extents : Dims{node.size},
                     node.device.is_cpu() ? "" : " on " + node.device.str());
}

std::string arguments_of(const Dataflow& dataflow, Value value) {
  const Node& node = dataflow.nodes[value];
  if (node.kind == Kind::kConstant) return elements_of(node);
  if (node.kind == Kind::kPositions) return to_text(node.steps);
  if (node.kind == Kind::kInput) {
    return std::to_string(std::ranges::lower_bound(dataflow.inputs, value) - dataflow.inputs.begin());
  }
  std::string list = node.has_base() ? region_text(dataflow, node, node.base, node.place) : "";
  for (const auto& [used, region] : node.operands) append_to_list(list, region_text(dataflow, node, used, region));
  if (node.kind == Kind::kReduce || node.kind == Kind::kConvolution)
    append_to_list(list, "over " + to_text(as_list(node.reduced)));
  if (node.kind == Kind::kConvolution) append_to_list(list, "steps " + to_text(node.steps));
  if (node.kind == Kind::kScan) append_to_list(list, fmt::format("{} along {}", name(node.reducer), node.dim));
  if (node.reversed) append_to_list(list, "reversed");
  if (node.kind == Kind::kMap && result_dtype(node.op, node.compute) != node.dtype) {
    append_to_list(list, "in " + to_text(node.compute));
  }
  return list;
}

std::string describe(const Location& location) {
  if (location.space == Location::Space::kArena) return fmt::format("arena + {}", location.offset);
  return fmt::format("{} {}", location.space == Location::Space::kInput ? "input" : "output", location.index);
}

std::string node_lines(const Dataflow& dataflow, bool with_computed) {
  const std::vector<bool> is_shown = values_to_show(dataflow);
  std::string text;
  for (Value value = 0; value < dataflow.size(); ++value) {
    if (!is_shown[value] || (dataflow.nodes[value].is_computed() && !with_computed)) continue;
    text += fmt::format("  {}\n", describe(dataflow, value));
  }
  return text;
}

std::string result_lines(const Dataflow& dataflow) {
  std::string text;
  for (const auto& [input, value] : dataflow.write_backs) text += fmt::format("  input {} <- %{}\n", input, value);
  std::string outputs;
  for (const Value output : dataflow.outputs) append_to_list(outputs, fmt::format("%{}", output));
  return outputs.empty() ? text : fmt::format("{}  return {}\n", text, outputs);
}

std::string launch_lines(const Dataflow& dataflow, const MemoryPlan& plan, const Launch& launch) {
  const auto stored = [&](Value value) { return " -> " + describe(plan.locations[value]); };
  if (launch.members.empty()) {
    return fmt::format("    copy %{}{}\n", launch.accesses[0].value, stored(launch.accesses[1].value));
  }
  std::string text;
  for (const Value member : launch.members) {
    const bool is_stored = std::ranges::count(launch.accesses, member, &Access::value) > 0;
    text += fmt::format("    {}{}\n", describe(dataflow, member), is_stored ? stored(member) : "");
  }
  return text;
}

}  // namespace

std::string describe(const Dataflow& dataflow, Value value) {
  const Node& node = dataflow.nodes[value];
  return fmt::format("%{} = {}({}) : {}", value, name_of(node), arguments_of(dataflow, value), type_of(node));
}

std::string outline(const Node& node) {
  return fmt::format("{}{} : {}", name_of(node), node.kind == Kind::kConstant ? "(" + elements_of(node) + ")" : "",
                     type_of(node));
}

std::string describe(const Launch& launch) {
  const auto* nest = std::get_if<kernels::LoopNest>(&launch.work);
  if (launch.source) return "transfer";
  if (nest == nullptr) return "library call";
  const std::string loops = fmt::format("loops {}", nest->extents);
  return nest->reduced == 0 ? loops : fmt::format("{}, reducing {}", loops, as_list(nest->reduced));
}

std::vector<bool> values_to_show(const Dataflow& dataflow) {
  std::vector<bool> is_shown = dataflow.results();
  for (Value value = 0; value < dataflow.size(); ++value) {
    const Node& node = dataflow.nodes[value];
    if (node.is_computed() || node.kind == Kind::kInput) is_shown[value] = true;
    Node::for_each_use(node, [&](Value used) {
      if (!is_number(dataflow.nodes[used])) is_shown[used] = true;
    });
  }
  return is_shown;
}

std::string listing(const Dataflow& dataflow) { return node_lines(dataflow, true) + result_lines(dataflow); }

std::string listing(const Dataflow& dataflow, const MemoryPlan& plan) {
  std::string text = node_lines(dataflow, false);
  for (const auto& [device, bytes] : plan.arenas) {
    text += fmt::format("  arena of {} bytes{}\n", bytes, device.is_cpu() ? "" : " on " + device.str());
  }
  for (size_t i = 0; i < plan.launches.size(); ++i) {
    const Launch& launch = plan.launches[i];
    text += fmt::format("  kernel {}: {}\n{}", i, describe(launch), launch_lines(dataflow, plan, launch));
  }
  return text + result_lines(dataflow);
}

std::optional<std::string> difference(const Dataflow& was, const Dataflow& now) {
  const auto [old_node, new_node] = std::ranges::mismatch(was.nodes, now.nodes);
  if (old_node != was.nodes.end() && new_node != now.nodes.end()) {
    const auto value = static_cast<Value>(old_node - was.nodes.begin());
    const std::string before = describe(was, value);
    const std::string after = describe(now, value);
    if (before == after) return fmt::format("`{}` changed in a part that is not shown", before);
    return fmt::format("`{}` is now `{}`", before, after);
  }
  if (was.size() != now.size())
    return fmt::format("there were {} values, and now there are {}", was.size(), now.size());
  if (was.outputs != now.outputs) return "other values are returned";
  if (was.write_backs != now.write_backs) return "other values are written to the inputs";
  return std::nullopt;
}

}  // namespace astern::compiler
