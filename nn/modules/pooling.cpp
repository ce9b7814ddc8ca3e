#include "astern/nn/modules/pooling.h"

#include "astern/engine/ops/pooling.h"
#include "nn/modules/spatial_module.h"
#include "ops/spatial/spatial.h"

namespace astern::nn {
namespace {

using Pooled = std::tuple<Tensor, Tensor>;

template <class Options>
void print(std::ostream& out, const Options& options) {
  if constexpr (requires { options.output_size(); }) {
    out << "output_size=" << options.output_size();
  } else {
    if constexpr (requires { options.norm_type(); }) out << "norm_type=" << options.norm_type() << ", ";
    out << "kernel_size=" << options.kernel_size() << ", stride=" << options.stride();
    if constexpr (requires { options.padding(); }) out << ", padding=" << options.padding();
    if constexpr (requires { options.dilation(); }) out << ", dilation=" << options.dilation();
    if constexpr (requires { options.dilation(); } || requires { options.norm_type(); }) {
      out << ", ceil_mode=" << (options.ceil_mode() ? "true" : "false");
    }
  }
}

template <class Function, size_t D>
auto max_pool(Function function, const Tensor& input, const MaxPoolOptions<D>& options) {
  return function(input, options.kernel_size(), options.stride(), options.padding(), options.dilation(),
                  options.ceil_mode());
}

template <class Function, size_t D>
Tensor avg_pool(Function function, const Tensor& input, const AvgPoolOptions<D>& options) {
  const auto call = [&](auto... divisor) {
    return function(input, options.kernel_size(), options.stride(), options.padding(), options.ceil_mode(),
                    options.count_include_pad(), divisor...);
  };
  if constexpr (D > 1) {
    return call(options.divisor_override());
  } else {
    if (options.divisor_override()) fail("avg_pool1d: there is no divisor_override in one dimension");
    return call();
  }
}

// As in LibTorch, a window that hangs over the edge is scaled up to a whole one.
template <class Function, size_t D>
Tensor lp_pool(Function average, const Tensor& input, const LPPoolOptions<D>& options) {
  const double norm = options.norm_type();
  if (norm == 0) fail("lp_pool{}d: norm_type must not be 0", D);
  const Tensor means =
      average(input.pow(norm),
              AvgPoolOptions<D>(options.kernel_size()).stride(options.stride()).ceil_mode(options.ceil_mode()));
  // The root's slope is infinite at 0, where `relu` stops the gradient.
  return (means.sign() * means.abs().relu() * checked_numel(options.kernel_size(), "lp_pool")).pow(1 / norm);
}

template <class Function, class Options>
auto adaptive_pool(Function function, const Tensor& input, const Options& options) {
  const auto& wanted = *options.output_size();
  const auto rank = std::ssize(wanted);
  Dims sizes;
  for (const optional<int64_t> size : wanted) {
    sizes.push_back(size ? *size : input.size(std::ssize(sizes) - rank));
  }
  return function(input, sizes);
}

template <size_t D>
Dims unpooled_sizes(std::string_view op, const Tensor& input, const functional::MaxUnpoolFuncOptions<D>& options) {
  ops::check_images(op, input, D);
  const Dims kernel = ops::for_each_dim(op, "kernel_size", options.kernel_size(), D, 1);
  const Dims stride = ops::for_each_dim(op, "stride", options.stride(), D, 1);
  const Dims padding = ops::for_each_dim(op, "padding", options.padding(), D, 0);
  Dims sizes = ops::spatial_sizes(input, D);
  for (size_t d = 0; d < D; ++d) sizes[d] = (sizes[d] - 1) * stride[d] + kernel[d] - 2 * padding[d];
  if (!options.output_size()) return sizes;

  const IntArrayRef given = *options.output_size();
  bool fits = given.size() == D || std::ssize(given) == input.dim();
  const IntArrayRef wanted = fits ? given.slice(given.size() - D) : given;
  for (size_t d = 0; d < D && fits; ++d) fits = wanted[d] >= sizes[d] - stride[d] && wanted[d] <= sizes[d] + stride[d];
  if (!fits) fail("{}: output_size {} is not within a stride of {} of the sizes {}", op, given, stride, sizes);
  return wanted;
}

template <size_t D>
Tensor max_unpool(std::string_view op, const Tensor& input, const Tensor& indices,
                  const functional::MaxUnpoolFuncOptions<D>& options) {
  const Dims sizes = unpooled_sizes(op, input, options);
  if (D == 1) return max_unpool2d(input.unsqueeze(-1), indices.unsqueeze(-1), {sizes[0], 1}).squeeze(-1);
  if (D == 2) return max_unpool2d(input, indices, sizes);
  return max_unpool3d(input, indices, sizes, options.stride(), options.padding());
}

}  // namespace

#define ASTERN_DEFINE_MAX_POOL(Name, function)                   \
  ASTERN_DEFINE_SPATIAL_MODULE(Name, functional::function)       \
  Pooled Name##Impl::forward_with_indices(const Tensor& input) { \
    return functional::function##_with_indices(input, options);  \
  }

#define ASTERN_DEFINE_POOLS(D)                                                                                   \
  Tensor functional::max_pool##D##d(const Tensor& input, const MaxPoolOptions<D>& options) {                     \
    return max_pool(astern::max_pool##D##d, input, options);                                                     \
  }                                                                                                              \
  Pooled functional::max_pool##D##d_with_indices(const Tensor& input, const MaxPoolOptions<D>& options) {        \
    return max_pool(astern::max_pool##D##d_with_indices, input, options);                                        \
  }                                                                                                              \
  Tensor functional::max_unpool##D##d(const Tensor& input, const Tensor& indices,                                \
                                      const MaxUnpoolFuncOptions<D>& options) {                                  \
    return max_unpool("max_unpool" #D "d", input, indices, options);                                             \
  }                                                                                                              \
  Tensor functional::avg_pool##D##d(const Tensor& input, const AvgPoolOptions<D>& options) {                     \
    return avg_pool(astern::avg_pool##D##d, input, options);                                                     \
  }                                                                                                              \
  Tensor functional::lp_pool##D##d(const Tensor& input, const LPPoolOptions<D>& options) {                       \
    return lp_pool(functional::avg_pool##D##d, input, options);                                                  \
  }                                                                                                              \
  Tensor functional::adaptive_avg_pool##D##d(const Tensor& input, const AdaptiveAvgPool##D##dOptions& options) { \
    return adaptive_pool(astern::adaptive_avg_pool##D##d, input, options);                                       \
  }                                                                                                              \
  Pooled functional::adaptive_max_pool##D##d_with_indices(const Tensor& input,                                   \
                                                          const AdaptiveMaxPool##D##dOptions& options) {         \
    return adaptive_pool(astern::adaptive_max_pool##D##d, input, options);                                       \
  }                                                                                                              \
  Tensor functional::adaptive_max_pool##D##d(const Tensor& input, const AdaptiveMaxPool##D##dOptions& options) { \
    return std::get<0>(adaptive_max_pool##D##d_with_indices(input, options));                                    \
  }                                                                                                              \
                                                                                                                 \
  ASTERN_DEFINE_MAX_POOL(MaxPool##D##d, max_pool##D##d)                                                          \
  ASTERN_DEFINE_MAX_POOL(AdaptiveMaxPool##D##d, adaptive_max_pool##D##d)                                         \
  ASTERN_DEFINE_SPATIAL_MODULE(AvgPool##D##d, functional::avg_pool##D##d)                                        \
  ASTERN_DEFINE_SPATIAL_MODULE(AdaptiveAvgPool##D##d, functional::adaptive_avg_pool##D##d)                       \
  ASTERN_DEFINE_SPATIAL_MODULE(LPPool##D##d, functional::lp_pool##D##d)                                          \
  ASTERN_DEFINE_PRINTING(MaxUnpool##D##d)                                                                        \
  Tensor MaxUnpool##D##dImpl::forward(const Tensor& input, const Tensor& indices,                                \
                                      const optional<std::vector<int64_t>>& output_size) {                       \
    if (detail::owes_hooks(*this)) return detail::call_with_hooks(*this, input, indices, output_size);           \
    functional::MaxUnpoolFuncOptions<D> call(options.kernel_size());                                             \
    call.stride(options.stride()).padding(options.padding()).output_size(output_size);                           \
    return functional::max_unpool##D##d(input, indices, call);                                                   \
  }

ASTERN_DEFINE_POOLS(1)
ASTERN_DEFINE_POOLS(2)
ASTERN_DEFINE_POOLS(3)

}  // namespace astern::nn
