#include "astern/nn/modules/dropout.h"

#include <ostream>

#include "astern/engine/ops/dropout.h"
#include "core/check.h"
#include "engine/access.h"

namespace astern::nn {
namespace {

Tensor drop_channels(const Tensor& input, int64_t spatial_dims, const functional::DropoutFuncOptions& options) {
  const bool is_batch = engine::array_of(input, "feature_dropout").dim() == spatial_dims + 2;
  const Tensor batch = is_batch ? input : input.unsqueeze(0);
  if (options.inplace()) {
    feature_dropout_(batch, options.p(), options.training());
    return input;
  }
  const Tensor result = feature_dropout(batch, options.p(), options.training());
  return is_batch ? result : result.squeeze(0);
}

}  // namespace

void detail::check_dropout(const char* layer, const DropoutOptions& options) {
  if (!(options.p() >= 0 && options.p() <= 1)) {
    fail("{}: the probability must be between 0 and 1, but is {}", layer, options.p());
  }
}

void detail::print_dropout(std::ostream& out, const char* layer, const DropoutOptions& options) {
  out << fmt::format("torch::nn::{}(p={:g}, inplace={})", layer, options.p(), options.inplace());
}

namespace functional {

Tensor dropout(const Tensor& input, const DropoutFuncOptions& options) {
  return options.inplace() ? dropout_(input, options.p(), options.training())
                           : astern::dropout(input, options.p(), options.training());
}

Tensor alpha_dropout(const Tensor& input, const AlphaDropoutFuncOptions& options) {
  return options.inplace() ? alpha_dropout_(input, options.p(), options.training())
                           : astern::alpha_dropout(input, options.p(), options.training());
}

Tensor feature_alpha_dropout(const Tensor& input, const FeatureAlphaDropoutFuncOptions& options) {
  return options.inplace() ? feature_alpha_dropout_(input, options.p(), options.training())
                           : astern::feature_alpha_dropout(input, options.p(), options.training());
}

Tensor dropout1d(const Tensor& input, const Dropout1dFuncOptions& options) { return drop_channels(input, 1, options); }
Tensor dropout2d(const Tensor& input, const Dropout2dFuncOptions& options) { return drop_channels(input, 2, options); }
Tensor dropout3d(const Tensor& input, const Dropout3dFuncOptions& options) { return drop_channels(input, 3, options); }

}  // namespace functional
}  // namespace astern::nn
