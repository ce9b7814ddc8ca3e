#include "compiler/disturbance.h"

#include <cmath>
#include <numbers>
#include <utility>

#include "core/visit_dtype.h"

namespace astern::compiler {
namespace {

constexpr double kExaggeration = 256;

bool reduces_by(const Node& node, Reducer reducer) {
  return node.is<kind::Reduce>() && node.as<kind::Reduce>()->reducer == reducer;
}

bool is_sum(const Node& node) {
  return node.is<kind::Matmul>() || node.is<kind::Convolution>() || reduces_by(node, Reducer::kSum);
}

bool is_inexact(const Node& node) {
  if (!isFloatingType(node.dtype)) return false;
  if (const auto* map = node.as<kind::Map>()) {
    return (map->op >= Op::kExp && map->op <= Op::kErfc) || map->op == Op::kPow || map->op == Op::kAtan2;
  }
  return is_sum(node) || reduces_by(node, Reducer::kProd);
}

// Adds a node that computes the same sum over the terms' absolute values.
Value add_magnitude(Dataflow& dataflow, Node sum) {
  for (Operand& operand : sum.operands) {
    Node absolute = copy_of(dataflow, operand.value);
    absolute.kind = kind::Map{Op::kAbs, sum.dtype};
    absolute.dtype = sum.dtype;
    operand.value = dataflow.add(std::move(absolute));
  }
  return dataflow.add(std::move(sum));
}

// Each node gets a different error, so that the errors of two nodes do not cancel where their values do.
template <class T>
std::string relative_error(Value value) {
  const double share = 1 + std::fmod(value * std::numbers::phi, 1);
  // A narrow sum is rounded only once.
  const double times = is_narrow(dtype_of<T>()) ? 2 : kExaggeration;
  const auto error = static_cast<T>(static_cast<opmath_type<T>>(share * times * traits_of(dtype_of<T>()).epsilon));
  return {reinterpret_cast<const char*>(&error), sizeof error};
}

Value add_error(Dataflow& dataflow, Value value) {
  const Node node = dataflow.nodes[value];
  const std::string bytes = visit_dtype(node.dtype, [&]<class T>(T /*zero*/) { return relative_error<T>(value); });
  Node error{{kind::Constant{bytes}, node.dtype}, 1};

  Node moved = copy_of(dataflow, value);
  const Operand exact = moved.operands[0];
  moved.kind = kind::Map{Op::kMulAdd, node.dtype};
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
