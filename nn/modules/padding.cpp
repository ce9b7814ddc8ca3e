#include "astern/nn/modules/padding.h"

#include "astern/engine/ops/resizing.h"
#include "nn/modules/padding_mode.h"
#include "nn/modules/spatial_module.h"

namespace astern::nn {
namespace {

template <class Options>
void print(std::ostream& out, const Options& options) {
  out << "padding=" << options.padding();
  if constexpr (requires { options.value(); }) out << ", value=" << options.value();
}

auto padding_with(std::string_view mode) {
  return [mode]<class Options>(const Tensor& input, const Options& options) {
    optional<double> value;
    if constexpr (requires { options.value(); }) value = options.value();
    return pad(input, options.padding(), mode, value);
  };
}

}  // namespace

Tensor functional::pad(const Tensor& input, const PadFuncOptions& options) {
  return astern::pad(input, options.pad(), padding_mode_name(options.mode()), options.value());
}

#define ASTERN_DEFINE_PADS(D)                                                   \
  ASTERN_DEFINE_SPATIAL_MODULE(ReflectionPad##D##d, padding_with("reflect"))    \
  ASTERN_DEFINE_SPATIAL_MODULE(ReplicationPad##D##d, padding_with("replicate")) \
  ASTERN_DEFINE_SPATIAL_MODULE(ZeroPad##D##d, padding_with("constant"))         \
  ASTERN_DEFINE_SPATIAL_MODULE(ConstantPad##D##d, padding_with("constant"))

ASTERN_DEFINE_PADS(1)
ASTERN_DEFINE_PADS(2)
ASTERN_DEFINE_PADS(3)

}  // namespace astern::nn
