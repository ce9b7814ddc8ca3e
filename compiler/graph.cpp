#include "compiler/graph.h"

#include <algorithm>
#include <atomic>
#include <functional>

#include "compiler/runtime/on_host.h"
#include "compiler/runtime/runner.h"
#include "compiler/text.h"
#include "core/check.h"
#include "core/function_ref.h"

namespace astern {
namespace compiler {
namespace {

std::atomic<int64_t> num_compilers = 0;

// `prepare` is applied to each dataflow before the passes.
std::shared_ptr<ProgramImpl> fill_in(const Graph& graph, Executables given, kernels::Backend& host_backend,
                                     FunctionRef<Dataflow(const Dataflow&)> prepare) {
  const std::vector<Segment>& segments = graph.impl()->segments;
  given.resize(segments.size());
  auto program = std::make_shared<ProgramImpl>();
  program->source = graph.impl();
  program->schedules.resize(segments.size());
  for (size_t i = 0; i < segments.size(); ++i) {
    if (given[i] || !segments[i].dataflow) continue;
    program->schedules[i] = std::make_shared<Schedule>(optimise(prepare(*segments[i].dataflow)));
  }
  program->executables = make_runners(program->schedules, host_backend);
  for (size_t i = 0; i < segments.size(); ++i) {
    if (given[i]) program->executables[i] = std::move(given[i]);
  }
  return program;
}

class NativeCompiler final : public Compiler {
 public:
  std::shared_ptr<const Program> compile(const Graph& graph) override { return compile_the_rest(graph, {}); }
};

class ReferenceCompiler final : public Compiler {
 public:
  std::shared_ptr<const Program> compile(const Graph& graph) override {
    std::shared_ptr<ProgramImpl> program = fill_in(graph, {}, kernels::reference_backend(),
                                                   [](const Dataflow& dataflow) { return moved_to_host(dataflow); });
    for (size_t i = 0; i < program->executables.size(); ++i) {
      std::shared_ptr<const Executable>& executable = program->executables[i];
      if (executable) executable = with_copies(executable, program->source->segments[i].dataflow);
    }
    return std::make_shared<Program>(std::move(program));
  }
};

int64_t count_hooks(const GraphImpl& graph) {
  return std::ranges::count_if(graph.segments, [](const Segment& segment) {
    return segment.call && segment.call->kind != ir::Call::Kind::kNode;
  });
}

std::string list_segments(const GraphImpl& graph, FunctionRef<std::string(size_t segment)> list_arithmetic) {
  std::string text;
  for (size_t i = 0; i < graph.segments.size(); ++i) {
    const Segment& segment = graph.segments[i];
    if (segment.dataflow) text += fmt::format("segment {}:\n{}", i, list_arithmetic(i));
    if (segment.call) text += fmt::format("call {}\n", segment.call->description);
  }
  return text;
}

}  // namespace

std::shared_ptr<const Program> compile_the_rest(const Graph& graph, Executables given) {
  return std::make_shared<Program>(fill_in(graph, std::move(given), kernels::cpu_backend(), std::identity()));
}

std::shared_ptr<const Executable> compile_unoptimised(const Dataflow& dataflow) {
  return make_runner(leave_unoptimised(dataflow));
}

}  // namespace compiler

Compiler::Compiler() : number_(++compiler::num_compilers) {}

Compiler& Compiler::operator=(const Compiler& /*other*/) {
  number_ = ++compiler::num_compilers;
  return *this;
}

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
    const compiler::Schedule* schedule = impl_->schedules[segment].get();
    if (schedule != nullptr) return listing(schedule->dataflow, schedule->plan);
    return "  run by the back end's own function\n" + listing(*impl_->source->segments[segment].dataflow);
  });
}

// Neither compiler is ever destroyed, since a thread may still be compiling while the process exits.

std::shared_ptr<Compiler> native_compiler() {
  static const auto& instance = *new auto(std::make_shared<compiler::NativeCompiler>());
  return instance;
}

std::shared_ptr<Compiler> reference_compiler() {
  static const auto& instance = *new auto(std::make_shared<compiler::ReferenceCompiler>());
  return instance;
}

}  // namespace astern
