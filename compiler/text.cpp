#include "compiler/text.h"

#include <algorithm>
#include <cstring>

#include "compiler/graph.h"
#include "compiler/indexing.h"
#include "core/visit_dtype.h"

namespace astern::compiler {
namespace {

constexpr size_t kMostElementsShown = 8;

bool is_number(const Node& node) { return node.is<kind::Constant>() && node.size == 1; }

void append_to_list(std::string& list, const std::string& item) {
  if (!item.empty()) list += list.empty() ? item : ", " + item;
}

std::string elements_text(std::string_view bytes, Dtype dtype) {
  std::string list;
  const size_t count = bytes.size() / elementSize(dtype);
  for (size_t i = 0; i < std::min(count, kMostElementsShown); ++i) {
    visit_dtype(dtype, [&]<class T>(T element) {
      std::memcpy(&element, bytes.data() + i * sizeof element, sizeof element);
      append_to_list(list, to_text(Scalar(element)));
    });
  }
  return count > kMostElementsShown ? list + ", ..." : list;
}

std::string region_text(const Dataflow& dataflow, Value value, const Dims& sizes, const Region& region) {
  const Node& node = dataflow.nodes[value];
  if (is_number(node)) return elements_text(node.as<kind::Constant>()->bytes, node.dtype);
  const bool is_whole = node.size == num_points(sizes) && Layout{sizes, region.strides}.is_contiguous();
  return is_whole || node.size == 1 ? fmt::format("%{}", value)
                                    : fmt::format("%{}@{}{}", value, region.offset, region.strides);
}

// Such as "dims [1]". It is empty for a flag that is off.
std::string attribute_text(const Attribute& attribute, Dtype dtype) {
  return std::visit(
      [&]<class T>(const T& value) -> std::string {
        if constexpr (std::is_same_v<T, bool>) {
          return value ? attribute.name : "";
        } else if constexpr (std::is_same_v<T, Attribute::Bytes>) {
          return elements_text(value.bytes, dtype);
        } else if constexpr (std::is_same_v<T, Attribute::Name>) {
          return fmt::format("{} {}", attribute.name, value.text);
        } else if constexpr (std::is_same_v<T, Attribute::DimList>) {
          return fmt::format("{} {}", attribute.name, as_list(value.dims));
        } else {
          return fmt::format("{} {}", attribute.name, value);
        }
      },
      attribute.value);
}

// Such as "sum(%1, dims [1])". An attribute named "op" replaces the kind's name. A dtype that the reader would assume,
// which is the result's or `operand_dtype`, is left out.
std::string call_text(std::string_view name, std::string arguments, ArrayRef<Attribute> attributes, Dtype dtype,
                      Dtype operand_dtype) {
  for (const Attribute& attribute : attributes) {
    const Dtype* given = std::get_if<Dtype>(&attribute.value);
    if (attribute.name == std::string_view("op")) {
      name = std::get<Attribute::Name>(attribute.value).text;
    } else if (given == nullptr || (*given != dtype && *given != operand_dtype)) {
      append_to_list(arguments, attribute_text(attribute, dtype));
    }
  }
  return fmt::format("{}({})", name, arguments);
}

std::string operands_text(const Dataflow& dataflow, Value value) {
  const Node& node = dataflow.nodes[value];
  if (node.is<kind::Input>()) {
    return std::to_string(std::ranges::lower_bound(dataflow.inputs, value) - dataflow.inputs.begin());
  }
  if (node.is<kind::Result>()) return fmt::format("%{}", node.operands[0].value);
  std::string list = node.has_base() ? region_text(dataflow, node.base, node.extents, node.result) : "";
  for (size_t i = 0; i < node.operands.size(); ++i) {
    append_to_list(list, region_text(dataflow, node.operands[i].value, node.sizes_of(i), node.operands[i].region));
  }
  return list;
}

std::string type_text(Dtype dtype, IntArrayRef sizes, Device device) {
  return fmt::format("{}{}{}", dtype, sizes, device.is_cpu() ? "" : " on " + device.str());
}

std::string describe(const Location& location) {
  if (location.space == Location::Space::kArena) return fmt::format("arena {} + {}", location.index, location.offset);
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
    const bool is_stored = std::ranges::count(launch.accesses, member, &BufferAccess::value) > 0;
    text += fmt::format("    {}{}\n", describe(dataflow, member), is_stored ? stored(member) : "");
  }
  return text;
}

}  // namespace

std::string describe(const Dataflow& dataflow, Value value) {
  const Node& node = dataflow.nodes[value];
  const Dtype operand_dtype = node.operands.empty() ? node.dtype : dataflow.nodes[node.operands[0].value].dtype;
  const bool is_permuted = node.is<kind::Map>() && !Layout{node.extents, node.result.strides}.is_contiguous();
  return fmt::format("%{} = {} : {}{}", value,
                     call_text(name_of(node.kind), operands_text(dataflow, value), attributes_of(node.kind), node.dtype,
                               operand_dtype),
                     type_text(node.dtype, node.shape(), node.device),
                     is_permuted ? fmt::format(" with strides {}", node.result.strides) : "");
}

std::string outline(std::string_view kind, ArrayRef<Attribute> attributes, Dtype dtype, IntArrayRef shape,
                    Device device) {
  std::string call = call_text(kind, "", attributes, dtype, dtype);
  if (call.ends_with("()")) call.resize(call.size() - 2);
  return fmt::format("{} : {}", call, type_text(dtype, shape, device));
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
    if (node.is_computed() || node.is<kind::Input>()) is_shown[value] = true;
    Node::for_each_use(node, [&](Value used) {
      if (!is_number(dataflow.nodes[used])) is_shown[used] = true;
    });
  }
  return is_shown;
}

std::string listing(const Dataflow& dataflow) { return node_lines(dataflow, true) + result_lines(dataflow); }

std::string listing(const Dataflow& dataflow, const MemoryPlan& plan) {
  std::string text = node_lines(dataflow, false);
  for (size_t i = 0; const auto& [device, bytes] : plan.arenas) {
    text += fmt::format("  arena {} of {} bytes{}\n", i++, bytes, device.is_cpu() ? "" : " on " + device.str());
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
