// Graphs and programs in Graphviz's language.
#include "compiler/graph.h"
#include "compiler/packed_dataflow.h"
#include "compiler/schedule.h"
#include "compiler/text.h"
#include "core/check.h"

namespace astern {
namespace compiler {
namespace {

std::string quoted(std::string_view text) {
  std::string result = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') {
      result += {'\\', c};
    } else if (c == '&') {
      result += "&amp;";
    } else if (c == '\n') {
      result += "\\n";
    } else {
      result += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
    }
  }
  return result + '"';
}

class DotWriter {
 public:
  void add_dataflow(const Dataflow& dataflow) {
    const std::vector<bool> is_shown = values_to_show(dataflow);
    for (Value value = 0; value < dataflow.size(); ++value) {
      if (!is_shown[value]) continue;
      const Node& node = dataflow.nodes[value];
      add_node(id_of(value), describe(dataflow, value), node.is_computed() ? "box" : "ellipse");
      Node::for_each_use(node, [&](Value used) {
        if (is_shown[used]) add_edge(id_of(used), id_of(value));
      });
      if (node.is<kind::Input>() && !last_call_.empty()) add_edge(last_call_, id_of(value), " [style=dotted]");
    }
    for (size_t i = 0; i < dataflow.outputs.size(); ++i) add_result("output", i, dataflow.outputs[i]);
    for (const auto& [input, value] : dataflow.write_backs) add_result("input", input, value);
  }

  void add_kernels(const MemoryPlan& plan) {
    for (size_t i = 0; i < plan.launches.size(); ++i) {
      const Launch& launch = plan.launches[i];
      text_ += fmt::format("  subgraph cluster_{}_{} {{\n    label={};\n", segment_, i,
                           quoted(fmt::format("kernel {}: {}", i, describe(launch))));
      for (const Value member : launch.members) text_ += fmt::format("    {};\n", id_of(member));
      const std::string copy = fmt::format("copy_{}_{}", segment_, i);
      if (launch.members.empty()) add_node(copy, "copy", "box");
      text_ += "  }\n";
      if (launch.members.empty()) add_edge(id_of(launch.accesses[0].value), copy);
    }
  }

  /// The callee is drawn as an input of the call. Dotted edges show only what comes before and after.
  void end_segment(const std::optional<ir::Call>& call) {
    if (call) {
      const std::string callee = fmt::format("callee_{}", segment_);
      if (!last_call_.empty()) results_.push_back(last_call_);
      last_call_ = fmt::format("call_{}", segment_);
      add_node(callee, call->description, "ellipse");
      add_node(last_call_, "call", "diamond");
      add_edge(callee, last_call_);
      for (const std::string& result : results_) add_edge(result, last_call_, " [style=dotted]");
    }
    results_.clear();
    ++segment_;
  }

  std::string finish() const { return "digraph {\n" + text_ + "}\n"; }

 private:
  std::string id_of(Value value) const { return fmt::format("value_{}_{}", segment_, value); }

  void add_node(std::string_view id, std::string_view label, std::string_view shape) {
    text_ += fmt::format("  {} [label={}, shape={}];\n", id, quoted(label), shape);
  }
  void add_edge(std::string_view from, std::string_view to, std::string_view attributes = "") {
    text_ += fmt::format("  {} -> {}{};\n", from, to, attributes);
  }
  void add_result(std::string_view kind, size_t index, Value value) {
    const std::string& id = results_.emplace_back(fmt::format("{}_{}_{}", kind, segment_, index));
    add_node(id, fmt::format("{} {}", kind, index), "plaintext");
    add_edge(id_of(value), id);
  }

  std::string text_;
  size_t segment_ = 0;
  std::vector<std::string> results_;  // The ids of the current segment's results.
  std::string last_call_;
};

}  // namespace
}  // namespace compiler

std::string Graph::to_dot() const {
  compiler::DotWriter writer;
  for (const compiler::Segment& segment : impl_->segments) {
    if (segment.dataflow) writer.add_dataflow(segment.dataflow->unpack());
    writer.end_segment(segment.call);
  }
  return writer.finish();
}

std::string Program::to_dot() const {
  compiler::DotWriter writer;
  for (size_t i = 0; i < impl_->executables.size(); ++i) {
    if (const std::optional<compiler::Schedule> schedule = schedule_of(*impl_, i)) {
      writer.add_dataflow(schedule->dataflow);
      writer.add_kernels(schedule->plan);
    } else if (const auto& dataflow = impl_->source->segments[i].dataflow) {
      writer.add_dataflow(dataflow->unpack());
    }
    writer.end_segment(impl_->source->segments[i].call);
  }
  return writer.finish();
}

}  // namespace astern
