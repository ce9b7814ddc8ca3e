// A back end, in full: it runs a segment operation by operation, with the library's own eager ops. A segment that has
// anything which it does not know goes to the native compiler.
#pragma once

#include <astern/astern.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <string>
#include <vector>

namespace interpreter {

using astern::Tensor;
using astern::ir::Operation;
using astern::ir::Segment;
using astern::ir::View;
using Tensors = std::vector<Tensor>;

inline const std::map<std::string, Tensor (*)(const Tensors&)> kMaps{
    {"copy", [](const Tensors& x) { return x[0]; }},
    {"neg", [](const Tensors& x) { return -x[0]; }},
    {"not", [](const Tensors& x) { return ~x[0]; }},
    {"exp", [](const Tensors& x) { return x[0].exp(); }},
    {"log", [](const Tensors& x) { return x[0].log(); }},
    {"sin", [](const Tensors& x) { return x[0].sin(); }},
    {"cos", [](const Tensors& x) { return x[0].cos(); }},
    {"sqrt", [](const Tensors& x) { return x[0].sqrt(); }},
    {"tanh", [](const Tensors& x) { return x[0].tanh(); }},
    {"add", [](const Tensors& x) { return x[0] + x[1]; }},
    {"sub", [](const Tensors& x) { return x[0] - x[1]; }},
    {"mul", [](const Tensors& x) { return x[0] * x[1]; }},
    {"div", [](const Tensors& x) { return x[0] / x[1]; }},
    {"and", [](const Tensors& x) { return x[0] & x[1]; }},
    {"or", [](const Tensors& x) { return x[0] | x[1]; }},
    {"eq", [](const Tensors& x) { return x[0] == x[1]; }},
    {"ne", [](const Tensors& x) { return x[0] != x[1]; }},
    {"lt", [](const Tensors& x) { return x[0] < x[1]; }},
    {"le", [](const Tensors& x) { return x[0] <= x[1]; }},
    {"where", [](const Tensors& x) { return astern::where(x[0].to(astern::kBool), x[1], x[2]); }},
};

inline bool is_known(const Operation& operation) {
  if (operation.kind == "map") {
    const auto& op = operation.get<std::string>("op");
    return kMaps.contains(op) && (op != "div" || astern::isFloatingType(operation.get<astern::Dtype>("compute")));
  }
  if (operation.kind == "reduce") return operation.get<std::string>("op") == "sum";
  const std::vector<std::string> others{"constant", "empty", "positions", "update", "matmul"};
  return std::ranges::count(others, operation.kind) != 0;
}

inline Tensor look_at(const Tensor& value, const View& view) {
  return value.as_strided(view.sizes, view.strides, view.offset);
}

/// What the operation writes to its result's view.
inline Tensor compute(const Operation& operation, Tensors x, astern::Dtype dtype) {
  const std::vector<int64_t>& sizes = operation.results[0].sizes;
  if (operation.kind == "map") {
    for (Tensor& operand : x) operand = operand.to(operation.get<astern::Dtype>("compute"));
    return kMaps.at(operation.get<std::string>("op"))(x);
  }
  if (operation.kind == "reduce") return x[0].sum(operation.get<std::vector<int64_t>>("dims"), true, dtype);
  if (operation.kind == "matmul") return x[0].matmul(x[1]);
  if (operation.kind == "constant") {
    std::vector<std::byte> elements = operation.get<std::vector<std::byte>>("elements");
    return astern::from_blob(elements.data(), sizes, dtype).clone();
  }
  if (operation.kind == "positions") {
    Tensor total = astern::zeros({}, dtype);
    for (size_t d = 0; d < sizes.size(); ++d) {
      total = total.unsqueeze(-1) + astern::arange(sizes[d]) * operation.get<std::vector<int64_t>>("steps")[d];
    }
    return total;
  }
  return x[0];  // An update.
}

inline Tensors run(const Segment& segment, const Tensors& inputs) {
  Tensors values(segment.values.size());
  for (size_t i = 0; i < inputs.size(); ++i) values[segment.inputs[i]] = inputs[i];
  for (const Operation& operation : segment.operations) {
    const View& result = operation.results[0];
    const auto [dtype, size, device] = segment.values[result.value];
    values[result.value] = operation.base ? values[*operation.base].clone() : astern::empty({size}, dtype);
    if (operation.kind == "empty") continue;
    Tensors operands;
    for (const View& operand : operation.operands) operands.push_back(look_at(values[operand.value], operand));
    look_at(values[result.value], result).copy_(compute(operation, std::move(operands), dtype));
  }
  Tensors results;
  for (const astern::ir::ValueId result : segment.results) results.push_back(values[result]);
  return results;
}

class BackEnd : public astern::Compiler {
 public:
  std::shared_ptr<const astern::Program> compile(const astern::Graph& graph) override {
    std::vector<astern::SegmentFunction> functions;
    for (const Segment& segment : graph.segments()) {
      const bool takes_it = std::ranges::all_of(segment.operations, is_known) &&
                            std::ranges::all_of(segment.values, &astern::Device::is_cpu, &astern::ir::Value::device);
      functions.emplace_back();
      if (takes_it) functions.back() = [segment](const Tensors& inputs) { return run(segment, inputs); };
      if (!segment.operations.empty()) ++(takes_it ? segments_taken : segments_left);
    }
    return astern::make_program(graph, std::move(functions));
  }

  std::atomic<int> segments_taken = 0, segments_left = 0;
};

}  // namespace interpreter
