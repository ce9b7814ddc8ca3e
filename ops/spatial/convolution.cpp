#include "astern/engine/ops/convolution.h"

#include "dispatch/prim.h"
#include "ops/common/autocast.h"
#include "ops/common/shapes.h"
#include "ops/spatial/windows.h"

namespace astern {

using namespace ops;

namespace {

using conv::Role;

// The shape and the memory format of one of a convolution's three tensors.
struct ResultSpec {
  Role role;
  IntArrayRef sizes;
  MemoryFormat format;
};

struct Operand {
  Role role;
  const Tensor& tensor;
};

Tensor convolve(const ResultSpec& result, const Operand& a, const Operand& b, const Tensor& bias,
                const conv::Geometry& geometry, int64_t groups);

// An operand's gradient is another convolution, in which the incoming gradient has the result's role and the operand's
// role is the one computed.
Partial partial(const Operand& operand, const Operand& other, Role result, const conv::Geometry& geometry,
                int64_t groups) {
  constexpr auto gradient = [](const Tensor& grad, Role result, const Tensor& other, Role other_role, Role role,
                               IntArrayRef sizes, MemoryFormat format, IntArrayRef stride, IntArrayRef padding,
                               IntArrayRef dilation, int64_t groups) {
    return convolve({role, sizes, format}, {result, grad}, {other_role, other}, Tensor(), {stride, padding, dilation},
                    groups);
  };
  const Layout& layout = array_of(operand.tensor).layout();
  return wrt<"result", "other_role", "role", "sizes", "format", "stride", "padding", "dilation", "groups">(
      operand.tensor, gradient, result, other.tensor, other.role, operand.role, layout.sizes, format_of(layout),
      geometry.stride, geometry.padding, geometry.dilation, groups);
}

Tensor convolve(const ResultSpec& result, const Operand& a, const Operand& b, const Tensor& bias,
                const conv::Geometry& geometry, int64_t groups) {
  const auto& [first, second] = std::minmax(a, b, [](const Operand& x, const Operand& y) { return x.role < y.role; });
  const Layout layout = new_layout("convolution", result.sizes, result.format);
  Array value = laid_out(
      prim::convolve(result.role, layout, array_of(first.tensor), array_of(second.tensor), geometry, groups), layout);
  if (bias.defined()) {
    Layout along_channels = array_of(bias).layout();
    while (along_channels.dim() < value.dim() - 1) along_channels = unsqueezed(std::move(along_channels), 1);
    const Array addend = array_of(bias).view(std::move(along_channels));
    prim::map_into(value, Op::kAdd, value.dtype(), {&value, &addend});
  }
  constexpr auto bias_gradient = [](const Tensor& grad) {
    return grad.sum_to_size(sizes_along(grad.sizes(), 1)).flatten();
  };
  return differentiable("ConvolutionBackward0", std::move(value),
                        {partial(a, b, result.role, geometry, groups), partial(b, a, result.role, geometry, groups),
                         wrt(bias, bias_gradient)});
}

// A convolution's options, unchecked, as the user gave them.
struct Options {
  IntArrayRef stride, padding, dilation;
  int64_t groups;
  bool transposed = false;
  IntArrayRef output_padding = {};
  bool keeps_sizes = false;  // Padding "same", which replaces `padding`.
};

// Checks the tensors' shapes and dtypes, and returns the number of the result's channels.
int64_t checked_channels(std::string_view op, const Tensor& input, const Tensor& weight, const Tensor& bias,
                         int64_t rank, const Options& options) {
  check_images(op, input, rank);
  for (const Tensor* other : {&weight, bias.defined() ? &bias : &weight}) {
    if (array_of(*other, op).dtype() != input.dtype()) {
      fail("{}: the input is {}, but the {} is {}. Convert one with to()", op, input.dtype(),
           other == &weight ? "weight" : "bias", other->dtype());
    }
  }
  if (input.dtype() == kBool) fail("{}: cannot multiply bools. Convert them with to()", op);
  if (weight.dim() != rank + 2 || weight.numel() == 0) {
    fail("{}: expected a weight of {} dimensions, none empty, but got shape {}", op, rank + 2, weight.sizes());
  }
  const int64_t groups = options.groups;
  if (groups <= 0 || weight.size(0) % groups != 0) {
    fail("{}: cannot cut the first dimension of a weight of shape {} into {} groups", op, weight.sizes(), groups);
  }
  int64_t inputs = weight.size(1) * groups, outputs = weight.size(0);
  if (options.transposed) std::swap(inputs, outputs);
  if (input.size(-rank - 1) != inputs) {
    fail("{}: a weight of shape {} with groups={} takes {} channels, but the input of shape {} has {}", op,
         weight.sizes(), groups, inputs, input.sizes(), input.size(-rank - 1));
  }
  if (bias.defined() && bias.sizes() != IntArrayRef(outputs)) {
    fail("{}: a weight of shape {} needs a bias of shape [{}], but got {}", op, weight.sizes(), outputs, bias.sizes());
  }
  return outputs;
}

Dims transposed_sizes(std::string_view op, IntArrayRef sizes, IntArrayRef kernel, const conv::Geometry& geometry,
                      IntArrayRef output_padding) {
  const Dims extra = for_each_dim(op, "output_padding", output_padding, std::ssize(sizes), 0);
  Dims result;
  for (size_t d = 0; d < sizes.size(); ++d) {
    if (extra[d] >= std::max(geometry.stride[d], geometry.dilation[d])) {
      fail("{}: output_padding {} must be less than the stride {} or the dilation {}", op, extra, geometry.stride,
           geometry.dilation);
    }
    result.push_back((sizes[d] - 1) * geometry.stride[d] - 2 * geometry.padding[d] +
                     (kernel[d] - 1) * geometry.dilation[d] + 1 + extra[d]);
  }
  if (std::ranges::min(result) <= 0)
    fail("{}: padding {} leaves sizes {} of an input of {}", op, geometry.padding, result, sizes);
  return result;
}

Tensor checked_convolution(std::string_view op, const Tensor& input, const Tensor& weight,
                           const optional<Tensor>& given_bias, int64_t rank, const Options& options) {
  if (const Caster cast{op, input, weight})
    return checked_convolution(op, cast(input), cast(weight), cast(given_bias), rank, options);
  const Tensor bias = given_bias.value_or(Tensor());
  const int64_t channels = checked_channels(op, input, weight, bias, rank, options);
  const Dims kernel = for_each_dim(op, "the kernel's size", spatial_sizes(weight, rank), rank, 1);
  conv::Geometry geometry{for_each_dim(op, "stride", options.stride, rank, 1),
                          for_each_dim(op, "padding", options.padding, rank, 0),
                          for_each_dim(op, "dilation", options.dilation, rank, 1)};

  const bool has_batch = input.dim() == rank + 2;
  const Tensor images = has_batch ? input : input.unsqueeze(0);
  const IntArrayRef old_sizes = spatial_sizes(input, rank);
  Dims sizes{images.size(0), channels};
  if (options.transposed) {
    sizes.append(transposed_sizes(op, old_sizes, kernel, geometry, options.output_padding));
  } else if (options.keeps_sizes) {
    if (std::ranges::max(geometry.stride) > 1)
      fail("{}: padding \"same\" needs a stride of 1, but it is {}", op, geometry.stride);
    for (int64_t d = 0; d < rank; ++d) geometry.padding[d] = (kernel[d] - 1) * geometry.dilation[d] / 2;
    sizes.append(old_sizes);
  } else {
    sizes.append(per_axis(slide(op, old_sizes, {kernel, geometry.stride, geometry.padding, geometry.dilation}),
                          &SlidingWindow::count));
  }
  checked_numel(sizes, op);

  MemoryFormat format = format_of(array_of(images).layout());
  if (format == MemoryFormat::Contiguous) format = format_of(array_of(weight).layout());
  const Role from = options.transposed ? conv::kOutput : conv::kInput,
             to = options.transposed ? conv::kInput : conv::kOutput;
  const Tensor result =
      convolve({to, sizes, format}, {from, images}, {conv::kWeight, weight}, bias, geometry, options.groups);
  return has_batch ? result : result.squeeze(0);
}

Tensor with_named_padding(std::string_view op, const Tensor& input, const Tensor& weight, const optional<Tensor>& bias,
                          int64_t rank, std::string_view padding, Options options) {
  if (padding != "same" && padding != "valid")
    fail("{}: padding must be \"same\" or \"valid\", not \"{}\"", op, padding);
  options.keeps_sizes = padding == "same";
  return checked_convolution(op, input, weight, bias, rank, options);
}

}  // namespace

Tensor conv1d(const Tensor& input, const Tensor& weight, const optional<Tensor>& bias, IntArrayRef stride,
              IntArrayRef padding, IntArrayRef dilation, int64_t groups) {
  return checked_convolution("conv1d", input, weight, bias, 1, {stride, padding, dilation, groups});
}

Tensor conv1d(const Tensor& input, const Tensor& weight, const optional<Tensor>& bias, IntArrayRef stride,
              detail::PaddingName padding, IntArrayRef dilation, int64_t groups) {
  return with_named_padding("conv1d", input, weight, bias, 1, padding.text, {stride, 0, dilation, groups});
}

Tensor conv_transpose1d(const Tensor& input, const Tensor& weight, const optional<Tensor>& bias, IntArrayRef stride,
                        IntArrayRef padding, IntArrayRef output_padding, int64_t groups, IntArrayRef dilation) {
  return checked_convolution("conv_transpose1d", input, weight, bias, 1,
                             {stride, padding, dilation, groups, true, output_padding});
}

Tensor conv2d(const Tensor& input, const Tensor& weight, const optional<Tensor>& bias, IntArrayRef stride,
              IntArrayRef padding, IntArrayRef dilation, int64_t groups) {
  return checked_convolution("conv2d", input, weight, bias, 2, {stride, padding, dilation, groups});
}

Tensor conv2d(const Tensor& input, const Tensor& weight, const optional<Tensor>& bias, IntArrayRef stride,
              detail::PaddingName padding, IntArrayRef dilation, int64_t groups) {
  return with_named_padding("conv2d", input, weight, bias, 2, padding.text, {stride, 0, dilation, groups});
}

Tensor conv_transpose2d(const Tensor& input, const Tensor& weight, const optional<Tensor>& bias, IntArrayRef stride,
                        IntArrayRef padding, IntArrayRef output_padding, int64_t groups, IntArrayRef dilation) {
  return checked_convolution("conv_transpose2d", input, weight, bias, 2,
                             {stride, padding, dilation, groups, true, output_padding});
}

Tensor conv3d(const Tensor& input, const Tensor& weight, const optional<Tensor>& bias, IntArrayRef stride,
              IntArrayRef padding, IntArrayRef dilation, int64_t groups) {
  return checked_convolution("conv3d", input, weight, bias, 3, {stride, padding, dilation, groups});
}

Tensor conv3d(const Tensor& input, const Tensor& weight, const optional<Tensor>& bias, IntArrayRef stride,
              detail::PaddingName padding, IntArrayRef dilation, int64_t groups) {
  return with_named_padding("conv3d", input, weight, bias, 3, padding.text, {stride, 0, dilation, groups});
}

Tensor conv_transpose3d(const Tensor& input, const Tensor& weight, const optional<Tensor>& bias, IntArrayRef stride,
                        IntArrayRef padding, IntArrayRef output_padding, int64_t groups, IntArrayRef dilation) {
  return checked_convolution("conv_transpose3d", input, weight, bias, 3,
                             {stride, padding, dilation, groups, true, output_padding});
}

Tensor convolution(const Tensor& input, const Tensor& weight, const optional<Tensor>& bias, IntArrayRef stride,
                   IntArrayRef padding, IntArrayRef dilation, bool transposed, IntArrayRef output_padding,
                   int64_t groups) {
  const int64_t dims = array_of(weight, "convolution").dim();
  if (dims < 3 || dims > 5 || array_of(input, "convolution").dim() != dims) {
    fail("convolution: expected an input and a weight of 3, 4 or 5 dimensions each, but got shapes {} and {}",
         input.sizes(), weight.sizes());
  }
  if (!transposed && std::ranges::any_of(output_padding, [](int64_t amount) { return amount != 0; })) {
    fail("convolution: only a transposed one has output_padding, but it is {}", output_padding);
  }
  return checked_convolution("convolution", input, weight, bias, dims - 2,
                             {stride, padding, dilation, groups, transposed, output_padding});
}

}  // namespace astern
