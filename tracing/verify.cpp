#include "tracing/verify.h"

#include <optional>

#include "astern/engine/tensor.h"
#include "compiler/disturbance.h"
#include "core/check.h"
#include "core/function_ref.h"
#include "engine/access.h"
#include "kernels/fault.h"

namespace astern::tracing {
namespace {

std::optional<std::string> difference(const Recording& was, const Recording& now) {
  if (was.dataflow && now.dataflow) {
    if (std::optional<std::string> change = compiler::difference(was.dataflow->unpack(), now.dataflow->unpack()))
      return change;
  } else if (was.dataflow || now.dataflow) {
    return was.dataflow ? "its arithmetic is gone" : "it has gained arithmetic";
  }
  if (was.boundary != now.boundary || was.effects != now.effects) return "it hands on other tensors";
  return std::nullopt;
}

// Gives the outputs that are worth comparing.
using Reader = FunctionRef<variable_list(const Storages& outputs)>;

// Returns every tensor that a run makes or changes, or nothing if the run faults.
std::optional<variable_list> run_on_copies(const compiler::Executable& executable, const compiler::Dataflow& dataflow,
                                           std::vector<compiler::InputMemory> inputs, Reader read) {
  variable_list tensors;
  for (const compiler::WriteBack& write_back : dataflow.write_backs) {
    const compiler::Node& node = dataflow.nodes[dataflow.inputs[write_back.input]];
    void*& data = inputs[write_back.input].data;
    data = tensors.emplace_back(from_blob(data, {node.size}, dtype(node.dtype).device(node.device)).clone()).data_ptr();
  }
  Storages outputs;
  try {
    executable.run(inputs, outputs);
  } catch (const kernels::BadOperand&) {
    return std::nullopt;
  }
  for (const Tensor& output : read(outputs)) tensors.push_back(output);
  return tensors;
}

// Returns false if the value began as uninitialised memory, and too little has been written since.
bool may_be_filled(const compiler::Dataflow& dataflow, compiler::Value value) {
  int64_t written = 0;
  const compiler::Node* node = &dataflow.nodes[value];
  for (; node->has_base(); node = &dataflow.nodes[node->base]) written += compiler::num_points(node->extents);
  return !node->is<compiler::kind::Empty>() || written >= node->size;
}

double largest(const Tensor& tensor) { return tensor.nan_to_num(0, 0, 0).abs().max().item<double>(); }

// Fusion changes the order of sums, so an error is measured against the largest element. `disturbed` is undefined, or
// what `expected` becomes with rounding errors exaggerated.
bool agree(const Tensor& actual, const Tensor& expected, const Tensor& disturbed) {
  if (!expected.is_floating_point() || expected.numel() == 0) return equal(actual, expected);
  const double tolerance =
      std::max(expected.dtype() == kFloat64 ? 1e-10 : 1e-4, 4 * traits_of(expected.dtype()).epsilon);
  const double noise = disturbed.defined() ? largest(disturbed - expected) : 0;
  return allclose(actual, expected, tolerance, tolerance * largest(expected) + noise, /*equal_nan=*/true);
}

void verify_run(const compiler::Executable& executable, const compiler::Dataflow& dataflow,
                const std::vector<compiler::InputMemory>& inputs, Reader read) {
  const auto actual = run_on_copies(executable, dataflow, inputs, read);
  const auto expected = run_on_copies(*compiler::compile_unoptimised(dataflow), dataflow, inputs, read);
  if (actual.has_value() != expected.has_value()) {
    fail("verify: the {} throws, and the other does not", actual ? "unoptimised graph" : "compiled program");
  }
  std::optional<variable_list> disturbed;  // Seldom needed.
  for (size_t i = 0; actual && i < actual->size(); ++i) {
    if (agree((*actual)[i], (*expected)[i], {})) continue;
    if (!disturbed) {
      disturbed = run_on_copies(*compiler::compile_unoptimised(compiler::disturbed(dataflow)), dataflow, inputs, read);
    }
    if (!disturbed || !agree((*actual)[i], (*expected)[i], (*disturbed)[i])) {
      fail("verify: the compiled program and the unoptimised graph disagree on result {}, of shape {}", i,
           (*actual)[i].sizes());
    }
  }
}

}  // namespace

void verify_trace(const Recording& cached, const Recording& fresh) {
  if (const std::optional<std::string> change = difference(cached, fresh)) {
    fail(
        "verify: tracing this backward pass again gave another graph than the cached one: {}. A traced hook or "
        "function probably reads a global that has changed; pass it as a 0-dim tensor",
        *change);
  }
}

void verify_results(const Variant& variant, const LiftedList& lifted) {
  if (variant.executable() == nullptr) return;
  const Recording& recording = variant.recording;
  verify_run(*variant.executable(), recording.dataflow->unpack(),
             recording.boundary.bind(lifted, *recording.subprogram), [&](const Storages& outputs) {
               const variable_list results = recording.boundary.gather(lifted, outputs);
               variable_list used;
               for (const Effect& effect : recording.effects) {
                 if (effect.result >= 0) used.push_back(results[effect.result].detach());
               }
               return used;
             });
}

void verify_results(const compiler::Executable& executable, const compiler::Dataflow& dataflow,
                    const std::vector<compiler::InputMemory>& inputs) {
  verify_run(executable, dataflow, inputs, [&](const Storages& outputs) {
    variable_list whole;
    for (size_t i = 0; i < outputs.size(); ++i) {
      const compiler::Node& node = dataflow.nodes[dataflow.outputs[i]];
      if (!may_be_filled(dataflow, dataflow.outputs[i])) continue;
      whole.push_back(engine::wrap(Array(outputs[i], node.dtype, Layout::contiguous(node.size))));
    }
    return whole;
  });
}

}  // namespace astern::tracing
