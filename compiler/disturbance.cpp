#include "compiler/disturbance.h"

#include <cmath>
#include <limits>
#include <numbers>
#include <utility>

namespace astern::compiler {
namespace {

constexpr double kExaggeration = 256;

bool is_sum(const Node& node) {
  return node.kind == Kind::kMatmul || node.kind == Kind::kConvolution ||
         (node.kind == Kind::kReduce && node.reducer == Reducer::kSum);
}

bool is_inexact(const Node& node) {
  if (!isFloatingType(node.dtype)) return false;
  if (node.kind == Kind::kMap) {
    return (node.op >= Op::kExp && node.op <= Op::kErfc) || node.op == Op::kPow || node.op == Op::kAtan2;
  }
  return is_sum(node) || (node.kind == Kind::kReduce && node.reducer == Reducer::kProd);
}

// The same sum over the terms' absolute values.
Value add_magnitude(Dataflow& dataflow, Node sum) {
  for (Operand& operand : sum.operands) {
    Node absolute = copy_of(dataflow, operand.value);
    absolute.op = Op::kAbs;
    absolute.dtype = absolute.compute = sum.dtype;
    operand.value = dataflow.add(std::move(absolute));
  }
  return dataflow.add(std::move(sum));
}

// Each is another, so that the errors of two nodes do not cancel where their values do.
template <class T>
std::string relative_error(Value value) {
  const double share = 1 + std::fmod(value * std::numbers::phi, 1);
  const auto error = static_cast<T>(share * kExaggeration * std::numeric_limits<T>::epsilon());
  return {reinterpret_cast<const char*>(&error), sizeof error};
}

Value add_error(Dataflow& dataflow, Value value) {
  const Node node = dataflow.nodes[value];
  Node error{{.kind = Kind::kConstant, .dtype = node.dtype}, 1};
  error.bytes = node.dtype == kFloat32 ? relative_error<float>(value) : relative_error<double>(value);

  Node moved = copy_of(dataflow, value);
  const Operand exact = moved.operands[0];
  moved.op = Op::kMulAdd;
  moved.operands = {{is_sum(node) ? add_magnitude(dataflow, node) : value, exact.region},
                    {dataflow.add(std::move(error)), {0, Dims(moved.extents.size())}},
                    exact};
  return dataflow.add(std::move(moved));
}

}  // namespace

Dataflow disturbed(const Dataflow& dataflow) {
  Dataflow result{{}, dataflow.inputs, dataflow.outputs, dataflow.write_backs};
  std::vector<Value> new_names;
  const auto rename = [&](Value& value) { value = new_names[value]; };
  for (Node node : dataflow.nodes) {
    Node::for_each_use(node, rename);
    const Value value = result.add(std::move(node));
    new_names.push_back(is_inexact(result.nodes[value]) ? add_error(result, value) : value);
  }
  for (Value& input : result.inputs) rename(input);
  result.for_each_result(rename);
  return result;
}

}  // namespace astern::compiler
