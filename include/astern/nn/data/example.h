#pragma once

#include <utility>

#include "astern/engine/tensor.h"

#pragma GCC visibility push(default)
namespace astern::data {

/// An input and the answer to it; or, once stacked, a batch of each.
template <class Data = Tensor, class Target = Tensor>
struct Example {
  using DataType = Data;
  using TargetType = Target;

  Example() = default;
  Example(Data input, Target answer) : data(std::move(input)), target(std::move(answer)) {}

  Data data;
  Target target;
};

namespace example {
/// As the `Target` of an `Example`, leaves that member out.
using NoTarget = void;
}  // namespace example

/// An input alone. It converts to and from that input.
template <class Data>
struct Example<Data, example::NoTarget> {
  using DataType = Data;
  using TargetType = example::NoTarget;

  Example() = default;
  Example(Data input) : data(std::move(input)) {}

  operator Data&() { return data; }
  operator const Data&() const { return data; }

  Data data;
};

/// One tensor with no target, as `TensorDataset` gives.
using TensorExample = Example<Tensor, example::NoTarget>;

}  // namespace astern::data
#pragma GCC visibility pop
