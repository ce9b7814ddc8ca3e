#include "tracing/verify.h"

#include <optional>

#include "astern/engine/tensor.h"
#include "compiler/disturbance.h"
#include "core/check.h"

namespace astern::tracing {
namespace {

std::optional<std::string> difference(const Recording& was, const Recording& now) {
  if (was.dataflow && now.dataflow) {
    if (std::optional<std::string> change = compiler::difference(*was.dataflow, *now.dataflow)) return change;
  } else if (was.dataflow || now.dataflow) {
    return was.dataflow ? "its arithmetic is gone" : "it has gained arithmetic";
  }
  if (was.boundary != now.boundary || was.effects != now.effects) return "it hands on other tensors";
  return std::nullopt;
}

// Every tensor that a run makes or changes; nothing if it faults.
std::optional<variable_list> run_on_copies(const compiler::Executable& executable, const Recording& recording,
                                           const LiftedList& lifted) {
  const compiler::Dataflow& dataflow = *recording.dataflow;
  std::vector<compiler::Input> inputs = recording.boundary.bind(lifted);
  variable_list tensors;
  for (const compiler::WriteBack& write_back : dataflow.write_backs) {
    const compiler::Node& node = dataflow.nodes[dataflow.inputs[write_back.input]];
    void*& data = inputs[write_back.input].data;
    data = tensors.emplace_back(from_blob(data, {node.size}, node.dtype).clone()).data_ptr();
  }
  Storages outputs;
  try {
    executable.run(inputs, outputs);
  } catch (const Error&) {
    return std::nullopt;
  }
  const variable_list results = recording.boundary.gather(lifted, outputs);
  for (const Effect& effect : recording.effects) {
    if (effect.result >= 0) tensors.push_back(results[effect.result].detach());
  }
  return tensors;
}

double largest(const Tensor& tensor) { return tensor.nan_to_num(0, 0, 0).abs().max().item<double>(); }

// Fusion changes the order of sums, so an error is measured against the largest element. `disturbed` is undefined, or
// what `expected` becomes with rounding errors exaggerated.
bool agree(const Tensor& actual, const Tensor& expected, const Tensor& disturbed) {
  if (!expected.is_floating_point() || expected.numel() == 0) return equal(actual, expected);
  const double tolerance = expected.dtype() == kFloat32 ? 1e-4 : 1e-10;
  const double noise = disturbed.defined() ? largest(disturbed - expected) : 0;
  return allclose(actual, expected, tolerance, tolerance * largest(expected) + noise, /*equal_nan=*/true);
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
  if (variant.executable == nullptr) return;
  const Recording& recording = variant.recording;
  const auto actual = run_on_copies(*variant.executable, recording, lifted);
  const auto expected = run_on_copies(*compiler::compile_unoptimised(*recording.dataflow), recording, lifted);
  if (actual.has_value() != expected.has_value()) {
    fail("verify: the {} throws, and the other does not", actual ? "unoptimised graph" : "compiled program");
  }
  std::optional<variable_list> disturbed;  // Seldom needed.
  for (size_t i = 0; actual && i < actual->size(); ++i) {
    if (agree((*actual)[i], (*expected)[i], {})) continue;
    if (!disturbed) {
      const auto executable = compiler::compile_unoptimised(compiler::disturbed(*recording.dataflow));
      disturbed = run_on_copies(*executable, recording, lifted);
    }
    if (!disturbed || !agree((*actual)[i], (*expected)[i], (*disturbed)[i])) {
      fail("verify: the compiled program and the unoptimised graph disagree on result {}, of shape {}", i,
           (*actual)[i].sizes());
    }
  }
}

}  // namespace astern::tracing
