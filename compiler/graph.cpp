#include "compiler/graph.h"

#include <algorithm>
#include <atomic>

#include "compiler/packed_dataflow.h"
#include "compiler/runtime/on_host.h"
#include "compiler/runtime/runner.h"
#include "compiler/text.h"
#include "core/check.h"
#include "core/function_ref.h"

namespace astern {
namespace compiler {
namespace {

std::atomic<int64_t> num_compilers = 0;

Dataflow copy_to_optimise(const ProgramImpl& program, size_t segment) {
  Dataflow recorded = program.source->segments[segment].dataflow->unpack();
  return program.is_on_host ? moved_to_host(std::move(recorded)) : std::move(recorded);
}

std::shared_ptr<ProgramImpl> fill_in(const Graph& graph, Executables given, kernels::Backend& host_backend,
                                     bool is_on_host) {
  const std::vector<Segment>& segments = graph.impl()->segments;
  given.resize(segments.size());
  auto program = std::make_shared<ProgramImpl>(
      ProgramImpl{graph.impl(), std::move(given), std::vector<bool>(segments.size()), is_on_host});
  const auto kernels = std::make_shared<KernelTable>();
  for (size_t i = 0; i < segments.size(); ++i) {
    if (program->executables[i] || !segments[i].dataflow) continue;
    program->is_native[i] = true;
    const Schedule schedule = optimise_and_log(copy_to_optimise(*program, i));
    program->executables[i] = make_runner(schedule, kernels, /*may_replay=*/true);
    program->num_launches += std::ssize(schedule.plan.launches);
  }
  kernels->prepare(host_backend);
  return program;
}

class NativeCompiler final : public Compiler {
 public:
  std::shared_ptr<const Program> compile(const Graph& graph) override { return compile_the_rest(graph, {}); }
};

class ReferenceCompiler final : public Compiler {
 public:
  std::shared_ptr<const Program> compile(const Graph& graph) override {
    std::shared_ptr<ProgramImpl> program = fill_in(graph, {}, kernels::reference_backend(), /*is_on_host=*/true);
    for (size_t i = 0; i < program->executables.size(); ++i) {
      std::shared_ptr<const Executable>& executable = program->executables[i];
      if (executable)
        executable =
            with_copies(executable, std::make_shared<Dataflow>(program->source->segments[i].dataflow->unpack()));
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

std::optional<Schedule> schedule_of(const ProgramImpl& program, size_t segment) {
  if (!program.is_native[segment]) return std::nullopt;
  return optimise(copy_to_optimise(program, segment));
}

std::shared_ptr<const Program> compile_the_rest(const Graph& graph, Executables given) {
  return std::make_shared<Program>(fill_in(graph, std::move(given), kernels::cpu_backend(), /*is_on_host=*/false));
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
    if (segment.dataflow)
      count += std::ranges::count_if(segment.dataflow->unpack().nodes, &compiler::Node::is_computed);
  }
  return count;
}

int64_t Graph::num_hooks() const { return compiler::count_hooks(*impl_); }

std::string Graph::to_string() const {
  return compiler::list_segments(*impl_,
                                 [&](size_t segment) { return listing(impl_->segments[segment].dataflow->unpack()); });
}

int64_t Program::num_kernels() const { return impl_->num_launches; }

int64_t Program::num_hook_calls() const { return compiler::count_hooks(*impl_->source); }

std::string Program::to_string() const {
  return compiler::list_segments(*impl_->source, [&](size_t segment) {
    if (const std::optional<compiler::Schedule> schedule = schedule_of(*impl_, segment))
      return listing(schedule->dataflow, schedule->plan);
    return "  run by the back end's own function\n" + listing(impl_->source->segments[segment].dataflow->unpack());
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
