#pragma once

#include <iosfwd>

#include "astern/nn/arg.h"
#include "astern/nn/module.h"

namespace astern::nn {

struct ReLUOptions {
  ReLUOptions(bool inplace = false) : inplace_(inplace) {}

  /// Whether the result overwrites the input.
  ASTERN_ARG(bool, inplace);
};

/// `max(input, 0)`, element by element.
class ReLUImpl : public Cloneable<ReLUImpl> {
 public:
  explicit ReLUImpl(const ReLUOptions& options = {}) : options(options) {}

  Tensor forward(const Tensor& input);

  void reset() override {}
  void pretty_print(std::ostream& out) const override;

  ReLUOptions options;
};
ASTERN_MODULE(ReLU);

namespace functional {

/// What `ReLU` computes.
using ReLUFuncOptions = ReLUOptions;
Tensor relu(const Tensor& input, const ReLUFuncOptions& options = {});

}  // namespace functional
}  // namespace astern::nn
