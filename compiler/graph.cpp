#include "compiler/graph.h"

#include <algorithm>
#include <functional>

#include "compiler/on_host.h"
#include "compiler/runner.h"
#include "compiler/text.h"
#include "core/check.h"
#include "core/device_word.h"
#include "core/function_ref.h"

namespace astern {
namespace compiler {
namespace {

std::shared_ptr<ProgramImpl> make_program(const Graph& graph, kernels::Backend& host_backend,
                                          FunctionRef<Dataflow(const Dataflow&)> place) {
  auto program = std::make_shared<ProgramImpl>();
  program->source = graph.impl();
  for (const Segment& segment : graph.impl()->segments) {
    program->schedules.push_back(segment.dataflow ? std::make_shared<Schedule>(optimise(place(*segment.dataflow)))
                                                  : nullptr);
  }
  program->executables = make_runners(program->schedules, host_backend);
  return program;
}

class NativeCompiler final : public Compiler {
 public:
  std::shared_ptr<const Program> compile(const Graph& graph) override {
    return std::make_shared<Program>(make_program(graph, kernels::cpu_backend(), std::identity()));
  }
};

class ReferenceCompiler final : public Compiler {
 public:
  std::shared_ptr<const Program> compile(const Graph& graph) override {
    std::shared_ptr<ProgramImpl> program = make_program(
        graph, kernels::reference_backend(), [](const Dataflow& dataflow) { return moved_to_host(dataflow); });
    for (size_t i = 0; i < program->executables.size(); ++i) {
      std::shared_ptr<const Executable>& executable = program->executables[i];
      if (executable) executable = with_copies(executable, program->source->segments[i].dataflow);
    }
    return std::make_shared<Program>(std::move(program));
  }
};

int64_t count_hooks(const GraphImpl& graph) {
  return std::ranges::count_if(
      graph.segments, [](const Segment& segment) { return segment.call && segment.call->kind == Call::Kind::kHook; });
}

std::string list_segments(const GraphImpl& graph, FunctionRef<std::string(size_t segment)> list_arithmetic) {
  std::string text;
  for (size_t i = 0; i < graph.segments.size(); ++i) {
    const Segment& segment = graph.segments[i];
    if (segment.dataflow) text += fmt::format("segment {}:\n{}", i, list_arithmetic(i));
    if (segment.call) text += fmt::format("call {}\n", segment.call->label);
  }
  return text;
}

void add_list(cache::Signature& signature, IntArrayRef list) {
  signature.extend(std::ssize(list));
  signature.extend(list);
}

// From the first words of a node's entry.
std::string describe_node(IntArrayRef values) {
  Node node{{.kind = static_cast<Kind>(values[0]), .dtype = static_cast<Dtype>(values[1])}, values[4]};
  node.op = static_cast<Op>(values[2]);
  node.reducer = static_cast<Reducer>(values[3]);
  node.device = device_in(values[5]);
  node.extents = values.slice(7, values[6]);
  node.bytes = cache::unpack(values.slice(7 + values[6]));
  return outline(node);
}

void add_node(cache::Signature& signature, const Node& node) {
  static constexpr cache::Field kNode{"an operation", describe_node, cache::Role::kPlain, cache::kPassAsTensor};
  const auto word = [](auto value) { return static_cast<int64_t>(value); };
  signature.add(
      kNode, {word(node.kind), word(node.dtype), word(node.op), word(node.reducer), node.size, word_of(node.device)});
  add_list(signature, node.extents);
  signature.extend(cache::pack(node.bytes));
  signature.extend({word(node.compute), word(node.reduced), node.dim, word(node.reversed), node.base, node.place.offset,
                    node.stretch, word(node.is_recomputed)});
  add_list(signature, node.steps);
  add_list(signature, node.place.strides);
  for (const auto& [value, region] : node.operands) {
    signature.extend({value, region.offset});
    add_list(signature, region.strides);
  }
}

}  // namespace

void add_graph(cache::Signature& signature, const std::vector<Segment>& segments) {
  static constexpr cache::Field kGraph{"its graph", nullptr, cache::Role::kHeading}, kEnds{"inputs and outputs"},
      kCall{"call", cache::unpack, cache::Role::kOptional};
  for (const auto& [dataflow, call] : segments) {
    signature.add(kGraph);
    if (dataflow) {
      for (const Node& node : dataflow->nodes) add_node(signature, node);
      signature.add(kEnds, {std::ssize(dataflow->inputs), std::ssize(dataflow->outputs)});
      for (const Value input : dataflow->inputs) signature.extend(input);
      for (const Value output : dataflow->outputs) signature.extend(output);
      for (const auto& [input, value] : dataflow->write_backs) signature.extend({input, value});
    }
    if (call) signature.add(kCall, cache::pack(call->label));
  }
}

bool has_effect(const Dataflow& dataflow) {
  return !dataflow.outputs.empty() || !dataflow.write_backs.empty() || can_fault(dataflow);
}

bool can_fault(const Dataflow& dataflow) { return std::ranges::any_of(dataflow.nodes, &Node::can_fault); }

std::shared_ptr<const Executable> compile_unoptimised(const Dataflow& dataflow) {
  return make_runner(leave_unoptimised(dataflow));
}

}  // namespace compiler

int64_t Graph::num_nodes() const {
  int64_t count = 0;
  for (const compiler::Segment& segment : impl_->segments) {
    if (segment.dataflow) count += std::ranges::count_if(segment.dataflow->nodes, &compiler::Node::is_computed);
  }
  return count;
}

int64_t Graph::num_hooks() const { return compiler::count_hooks(*impl_); }

std::string Graph::to_string() const {
  return compiler::list_segments(*impl_, [&](size_t segment) { return listing(*impl_->segments[segment].dataflow); });
}

int64_t Program::num_kernels() const {
  int64_t count = 0;
  for (const auto& schedule : impl_->schedules) {
    if (schedule) count += std::ssize(schedule->plan.launches);
  }
  return count;
}

int64_t Program::num_hook_calls() const { return compiler::count_hooks(*impl_->source); }

std::string Program::to_string() const {
  return compiler::list_segments(*impl_->source, [&](size_t segment) {
    const compiler::Schedule& schedule = *impl_->schedules[segment];
    return listing(schedule.dataflow, schedule.plan);
  });
}

// Neither is ever destroyed, since a thread may still be compiling while the process exits.

std::shared_ptr<Compiler> native_compiler() {
  static const auto& instance = *new auto(std::make_shared<compiler::NativeCompiler>());
  return instance;
}

std::shared_ptr<Compiler> reference_compiler() {
  static const auto& instance = *new auto(std::make_shared<compiler::ReferenceCompiler>());
  return instance;
}

}  // namespace astern
