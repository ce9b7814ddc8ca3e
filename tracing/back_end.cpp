#include "astern/tracing/back_end.h"

#include "astern/engine/modes.h"
#include "compiler/graph.h"
#include "compiler/packed_dataflow.h"
#include "compiler/text.h"
#include "core/check.h"
#include "core/gpu.h"
#include "core/loaded_library.h"
#include "core/log.h"
#include "core/scoped_value.h"
#include "engine/creation.h"
#include "engine/node_impl.h"
#include "engine/tensor_impl.h"
#include "engine/thread_state.h"
#include "kernels/fault.h"

namespace astern {
namespace tracing {
namespace {

using engine::GradSpec;

GradSpec spec_of(const compiler::Node& node) { return {{node.size}, node.dtype, node.device}; }

// Runs a user's function in place of kernels, and trusts nothing that it does.
class UserSegment final : public compiler::Executable {
 public:
  UserSegment(size_t number, const compiler::Dataflow& dataflow, SegmentFunction function)
      : library_(keep_loaded(&function.target_type())), function_(std::move(function)), number_(number) {
    for (const compiler::Value input : dataflow.inputs) inputs_.push_back(spec_of(dataflow.nodes[input]));
    for (const compiler::Value output : dataflow.outputs) results_.push_back(spec_of(dataflow.nodes[output]));
    for (const auto& [input, value] : dataflow.write_backs) {
      results_.push_back(inputs_[input]);
      written_.push_back(input);
    }
  }

  void run(std::vector<compiler::InputMemory>& inputs, std::vector<std::shared_ptr<Storage>>& outputs) const override {
    variable_list results = call(inputs);
    check(results);
    std::vector<std::shared_ptr<Storage>> storages;
    storages.reserve(results.size());
    for (Tensor& result : results) {
      storages.push_back(own_storage(result));
      result.reset();
    }

    const size_t num_outputs = storages.size() - written_.size();
    outputs.insert(outputs.end(), storages.begin(), storages.begin() + static_cast<ptrdiff_t>(num_outputs));
    for (size_t i = 0; i < written_.size(); ++i) {
      const Storage& contents = *storages[num_outputs + i];
      gpu::copy(contents.device(), inputs[written_[i]].data, contents.device(), contents.data(), contents.bytes());
    }
    for (compiler::InputMemory& input : inputs) input.holder.reset();
  }

 private:
  variable_list call(const std::vector<compiler::InputMemory>& inputs) const {
    // The function's ops are no part of what the caller is doing: of a checkpoint, or of a graph for backward.
    const engine::ThreadState& outer = engine::thread_state();
    const ScopedValue modes(
        engine::thread_state(),
        {.grad_enabled = false, .runner = outer.runner, .nested_passes = outer.nested_passes, .caller = outer.caller});
    variable_list lent;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const auto& [sizes, dtype, device] = inputs_[i];
      const auto bytes = sizes[0] * static_cast<int64_t>(elementSize(dtype));
      auto storage = std::make_shared<Storage>(inputs[i].data, bytes, device, [holder = inputs[i].holder](void*) {});
      lent.push_back(engine::wrap(Array(std::move(storage), dtype, Layout::contiguous(sizes))));
    }
    variable_list results;
    try {
      results = function_(lent);
    } catch (const kernels::BadOperand& error) {
      // As it is, it would be taken for a fault of the traced code, which the eager engine then has to repeat.
      fail("the back end's function for segment {} has failed: {}", number_, error.what());
    }
    for (size_t i = 0; i < lent.size(); ++i) {
      if (engine::array_of(lent[i]).storage()->writes() == 0) continue;
      fail(
          "the back end's function for segment {} has changed its input {} in place, and so has overwritten a tensor "
          "of the program that is running; change a clone",
          number_, i);
    }
    return results;
  }

  void check(const variable_list& results) const {
    if (results.size() != results_.size()) {
      fail("the back end's function for segment {} returned {} results, but the segment has {}", number_,
           results.size(), results_.size());
    }
    for (size_t i = 0; i < results.size(); ++i) {
      if (results[i].defined() && results_[i].fits(results[i])) continue;
      fail("the back end's function for segment {} returned {} as result {}, which must be {}", number_,
           results[i].defined() ? GradSpec::of(results[i]).text() : "an undefined tensor", i, results_[i].text());
    }
  }

  // A storage that holds just the tensor's elements, and that nothing else can see.
  static std::shared_ptr<Storage> own_storage(const Tensor& result) {
    const Array& array = engine::array_of(result);
    const bool can_be_taken = engine::is_sole_owner(result) && array.layout().is_contiguous() &&
                              array.storage()->bytes() == array.numel() * array.element_size();
    return (can_be_taken ? array : engine::copy_as(array, array.dtype(), Layout::contiguous(array.sizes()))).storage();
  }

  std::shared_ptr<void> library_;  // Declared first, so that it outlasts the function.
  SegmentFunction function_;
  size_t number_;
  std::vector<GradSpec> inputs_, results_;
  std::vector<int32_t> written_;  // The inputs to which the last results are written back.
};

}  // namespace
}  // namespace tracing

std::shared_ptr<const Program> make_program(const Graph& graph, std::vector<SegmentFunction> functions) {
  const std::vector<compiler::Segment>& segments = graph.impl()->segments;
  if (functions.size() != segments.size()) {
    fail("make_program: got {} functions for {} segments. An empty function leaves its segment to the native compiler",
         functions.size(), segments.size());
  }
  compiler::Executables given(segments.size());
  for (size_t i = 0; i < segments.size(); ++i) {
    if (!functions[i] || !segments[i].dataflow) continue;
    if (logging::enabled(logging::Channel::kGraph)) {
      logging::write_lines(
          LogLevel::kInfo, logging::Channel::kGraph,
          fmt::format("segment {}, for the back end's own function:\n{}", i, listing(segments[i].dataflow->unpack())));
    }
    given[i] = std::make_shared<tracing::UserSegment>(i, segments[i].dataflow->unpack(), std::move(functions[i]));
  }
  return compiler::compile_the_rest(graph, std::move(given));
}

}  // namespace astern
