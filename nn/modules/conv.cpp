#include "astern/nn/modules/conv.h"

#include <cmath>
#include <ostream>

#include "astern/engine/ops/convolution.h"
#include "astern/engine/ops/resizing.h"
#include "astern/nn/init.h"
#include "nn/modules/padding_mode.h"
#include "ops/spatial/spatial.h"

namespace astern::nn {
namespace {

using detail::ConvNdOptions;

template <size_t D>
std::string name_of(const ConvNdOptions<D>& options) {
  return fmt::format("Conv{}{}d", options.transposed() ? "Transpose" : "", D);
}

template <size_t D, template <size_t> class Options>
ConvNdOptions<D> kept(const Options<D>& given) {
  auto options = ConvNdOptions<D>(given.in_channels(), given.out_channels(), given.kernel_size());
  options.stride(given.stride()).padding(given.padding()).dilation(given.dilation()).groups(given.groups());
  options.bias(given.bias()).padding_mode(given.padding_mode());
  if constexpr (std::is_same_v<Options<D>, ConvTransposeOptions<D>>)
    options.transposed(true).output_padding(given.output_padding());
  return options;
}

template <size_t D>
void check(const ConvNdOptions<D>& options) {
  const std::string name = name_of(options);
  const int64_t inputs = options.in_channels(), outputs = options.out_channels(), groups = options.groups();
  if (inputs <= 0 || outputs <= 0 || groups <= 0 || inputs % groups != 0 || outputs % groups != 0) {
    fail("{}: cannot map {} channels to {} in {} groups; each must be a positive multiple of the groups", name, inputs,
         outputs, groups);
  }
  ops::for_each_dim(name, "kernel_size", options.kernel_size(), D, 1);
  ops::for_each_dim(name, "dilation", options.dilation(), D, 1);
  if (std::holds_alternative<enumtype::kSame>(options.padding()) && *options.stride() != *ExpandingArray<D>(1)) {
    fail("{}: padding kSame needs a stride of 1, but it is {}", name, IntArrayRef(options.stride()));
  }
}

// A layer's padding, as `pad` takes it.
template <size_t D>
Dims margins_of(const ConvNdOptions<D>& options) {
  Dims margins;
  for (size_t d = D; d-- > 0;) {
    int64_t total = 0;
    if (const auto* amounts = std::get_if<ExpandingArray<D>>(&options.padding())) {
      total = 2 * ops::for_each_dim(name_of(options), "padding", *amounts, D, 0)[d];
    } else if (std::holds_alternative<enumtype::kSame>(options.padding())) {
      total = ((*options.kernel_size())[d] - 1) * (*options.dilation())[d];
    }
    margins.append({total / 2, total - total / 2});
  }
  return margins;
}

template <size_t D, class Derived, class Function>
Tensor convolve(const ConvNdImpl<D, Derived>& layer, const Tensor& input, Function function) {
  const ConvNdOptions<D>& options = layer.options;
  functional::ConvFuncOptions<D> call;
  call.bias(layer.bias).stride(options.stride()).dilation(options.dilation()).groups(options.groups());
  if (std::holds_alternative<enumtype::kZeros>(options.padding_mode()))
    return function(input, layer.weight, call.padding(options.padding()));
  return function(pad(input, margins_of(options), padding_mode_name(options.padding_mode())), layer.weight, call);
}

template <size_t D>
ExpandingArray<D> output_padding_for(const ConvNdOptions<D>& options, const ExpandingArray<D>& padding,
                                     const Tensor& input, IntArrayRef output_size) {
  const std::string name = name_of(options);
  ops::check_images(name, input, D);
  if (output_size.size() != D && std::ssize(output_size) != input.dim()) {
    fail("{}: output_size {} has neither the spatial dimensions of shape {}, nor all of them", name, output_size,
         input.sizes());
  }
  const Dims wanted = ops::for_each_dim(name, "output_size", output_size.slice(output_size.size() - D), D, 1);
  const Dims stride = ops::for_each_dim(name, "stride", options.stride(), D, 1);
  const Dims margin = ops::for_each_dim(name, "padding", padding, D, 0);
  ExpandingArray<D> extra = 0;
  for (size_t d = 0; d < D; ++d) {
    const int64_t span = ((*options.kernel_size())[d] - 1) * (*options.dilation())[d] + 1;
    const int64_t least = (ops::spatial_sizes(input, D)[d] - 1) * stride[d] - 2 * margin[d] + span;
    if (wanted[d] < least || wanted[d] >= least + stride[d]) {
      fail("{}: shape {} cannot give output_size {}; spatial dimension {} must be from {} to {}", name, input.sizes(),
           output_size, d, least, least + stride[d] - 1);
    }
    (*extra)[d] = wanted[d] - least;
  }
  return extra;
}

template <size_t D, class Derived, class Function>
Tensor convolve_transposed(const ConvNdImpl<D, Derived>& layer, const Tensor& input,
                           const optional<IntArrayRef>& output_size, Function function) {
  const ConvNdOptions<D>& options = layer.options;
  const auto* padding = std::get_if<ExpandingArray<D>>(&options.padding());
  if (padding == nullptr || !std::holds_alternative<enumtype::kZeros>(options.padding_mode())) {
    fail("{}: padding must be given in numbers, and padding_mode must be kZeros", name_of(options));
  }
  functional::ConvTransposeFuncOptions<D> call;
  call.bias(layer.bias)
      .stride(options.stride())
      .padding(*padding)
      .dilation(options.dilation())
      .groups(options.groups());
  call.output_padding(output_size ? output_padding_for(options, *padding, input, *output_size)
                                  : options.output_padding());
  return function(input, layer.weight, call);
}

// The argument for `padding`, of either overload of a convolution.
template <size_t D>
std::variant<IntArrayRef, std::string_view> padding_argument(const detail::conv_padding_t<D>& padding) {
  if (const auto* amounts = std::get_if<ExpandingArray<D>>(&padding)) return IntArrayRef(*amounts);
  return std::string_view(std::holds_alternative<enumtype::kSame>(padding) ? "same" : "valid");
}

}  // namespace

template <size_t D, class Derived>
ConvNdImpl<D, Derived>::ConvNdImpl(const ConvNdOptions<D>& options) : options(options) {
  ConvNdImpl::reset();
}

template <size_t D, class Derived>
void ConvNdImpl<D, Derived>::reset() {
  check(options);
  Dims sizes{options.out_channels(), options.in_channels()};
  if (options.transposed()) std::swap(sizes[0], sizes[1]);
  sizes[1] /= options.groups();
  sizes.append(options.kernel_size());
  checked_numel(sizes, name_of(options));
  weight = this->register_parameter("weight", empty(sizes));
  bias = this->register_parameter("bias", options.bias() ? empty({options.out_channels()}) : Tensor());
  reset_parameters();
}

template <size_t D, class Derived>
void ConvNdImpl<D, Derived>::reset_parameters() {
  const double bound = 1 / std::sqrt(std::get<0>(init::_calculate_fan_in_and_fan_out(weight)));
  init::uniform_(weight, -bound, bound);
  if (bias.defined()) init::uniform_(bias, -bound, bound);
}

template <size_t D, class Derived>
void ConvNdImpl<D, Derived>::pretty_print(std::ostream& out) const {
  const auto unless_all = [&](int64_t usual, const char* name, const ExpandingArray<D>& values) {
    if (*values != *ExpandingArray<D>(usual)) out << ", " << name << '=' << values;
  };
  out << "torch::nn::" << name_of(options) << '(' << options.in_channels() << ", " << options.out_channels()
      << ", kernel_size=" << options.kernel_size() << ", stride=" << options.stride();
  if (const auto* amounts = std::get_if<ExpandingArray<D>>(&options.padding())) {
    unless_all(0, "padding", *amounts);
  } else {
    out << ", padding='" << std::get<std::string_view>(padding_argument<D>(options.padding())) << '\'';
  }
  unless_all(1, "dilation", options.dilation());
  unless_all(0, "output_padding", options.output_padding());
  if (options.groups() != 1) out << ", groups=" << options.groups();
  if (!options.bias()) out << ", bias=false";
  if (!std::holds_alternative<enumtype::kZeros>(options.padding_mode())) {
    out << ", padding_mode=" << enumtype::get_enum_name(options.padding_mode());
  }
  out << ')';
}

#define ASTERN_DEFINE_CONSTRUCTORS(Name, D)                                                        \
  template class ConvNdImpl<D, Name##Impl>;                                                        \
  Name##Impl::Name##Impl(const Name##Options& options) : ConvNdImpl(kept(options)) {}              \
  Name##Impl::Name##Impl(int64_t in_channels, int64_t out_channels, ExpandingArray<D> kernel_size) \
      : Name##Impl(Name##Options(in_channels, out_channels, kernel_size)) {}

#define ASTERN_DEFINE_CONVOLUTIONS(D)                                                                           \
  ASTERN_DEFINE_CONSTRUCTORS(Conv##D##d, D)                                                                     \
  ASTERN_DEFINE_CONSTRUCTORS(ConvTranspose##D##d, D)                                                            \
                                                                                                                \
  Tensor Conv##D##dImpl::forward(const Tensor& input) {                                                         \
    if (detail::owes_hooks(*this)) return detail::call_with_hooks(*this, input);                                \
    return convolve(*this, input, functional::conv##D##d);                                                      \
  }                                                                                                             \
  Tensor ConvTranspose##D##dImpl::forward(const Tensor& input, const optional<IntArrayRef>& output_size) {      \
    if (detail::owes_hooks(*this)) return detail::call_with_hooks(*this, input, output_size);                   \
    return convolve_transposed(*this, input, output_size, functional::conv_transpose##D##d);                    \
  }                                                                                                             \
                                                                                                                \
  Tensor functional::conv##D##d(const Tensor& input, const Tensor& weight, const ConvFuncOptions<D>& options) { \
    const auto with = [&](auto padding) {                                                                       \
      return astern::conv##D##d(input, weight, options.bias(), options.stride(), padding, options.dilation(),   \
                                options.groups());                                                              \
    };                                                                                                          \
    return std::visit(with, padding_argument<D>(options.padding()));                                            \
  }                                                                                                             \
  Tensor functional::conv_transpose##D##d(const Tensor& input, const Tensor& weight,                            \
                                          const ConvTransposeFuncOptions<D>& options) {                         \
    return astern::conv_transpose##D##d(input, weight, options.bias(), options.stride(), options.padding(),     \
                                        options.output_padding(), options.groups(), options.dilation());        \
  }

ASTERN_DEFINE_CONVOLUTIONS(1)
ASTERN_DEFINE_CONVOLUTIONS(2)
ASTERN_DEFINE_CONVOLUTIONS(3)

}  // namespace astern::nn
