// Pooling layers. What they compute is described in astern/engine/ops/pooling.h.
#pragma once

#include <tuple>
#include <type_traits>
#include <vector>

#include "astern/nn/modules/spatial.h"

#pragma GCC visibility push(default)
namespace astern::nn {

// The stride starts as the kernel's size.
#define ASTERN_POOL_WINDOW(Options)                                                           \
  Options(ExpandingArray<D> kernel_size) : kernel_size_(kernel_size), stride_(kernel_size) {} \
  ASTERN_ARG(ExpandingArray<D>, kernel_size);                                                 \
  ASTERN_ARG(ExpandingArray<D>, stride);                                                      \
  ASTERN_ARG(ExpandingArray<D>, padding) = 0

/// The stride is by default the kernel's size. `ceil_mode` adds a last window that hangs over the edge.
template <size_t D>
struct MaxPoolOptions {
  ASTERN_POOL_WINDOW(MaxPoolOptions);
  ASTERN_ARG(ExpandingArray<D>, dilation) = 1;
  ASTERN_ARG(bool, ceil_mode) = false;
};

/// As `MaxPoolOptions`, with no dilation.
template <size_t D>
struct AvgPoolOptions {
  ASTERN_POOL_WINDOW(AvgPoolOptions);
  ASTERN_ARG(bool, ceil_mode) = false;
  /// Whether the padding's zeros count towards a window's size.
  ASTERN_ARG(bool, count_include_pad) = true;
  /// What each sum is divided by, in place of the window's size. Not for one dimension.
  ASTERN_ARG(optional<int64_t>, divisor_override);
};

/// Those of the pooling that is undone.
template <size_t D>
struct MaxUnpoolOptions {
  ASTERN_POOL_WINDOW(MaxUnpoolOptions);
};

/// Each window's `sum(x ^ norm_type) ^ (1 / norm_type)`.
template <size_t D>
struct LPPoolOptions {
  LPPoolOptions(double norm_type, ExpandingArray<D> kernel_size)
      : norm_type_(norm_type), kernel_size_(kernel_size), stride_(kernel_size) {}

  ASTERN_ARG(double, norm_type);
  ASTERN_ARG(ExpandingArray<D>, kernel_size);
  ASTERN_ARG(ExpandingArray<D>, stride);
  ASTERN_ARG(bool, ceil_mode) = false;
};

/// The result's spatial sizes, from which the windows follow. With 2 or 3 of them, `nullopt` keeps the input's.
template <class Size>
struct AdaptiveMaxPoolOptions {
  AdaptiveMaxPoolOptions(Size output_size) : output_size_(output_size) {}

  ASTERN_ARG(Size, output_size);
};

/// As `AdaptiveMaxPoolOptions`.
template <class Size>
struct AdaptiveAvgPoolOptions {
  AdaptiveAvgPoolOptions(Size output_size) : output_size_(output_size) {}

  ASTERN_ARG(Size, output_size);
};

namespace detail {

/// `nullopt` keeps the input's size.
template <size_t D>
using AdaptiveSize = std::conditional_t<D == 1, ExpandingArray<1>, ExpandingArrayWithOptionalElem<D>>;

}  // namespace detail

namespace functional {

/// Those of the pooling that is undone, and the sizes to restore.
template <size_t D>
struct MaxUnpoolFuncOptions {
  ASTERN_POOL_WINDOW(MaxUnpoolFuncOptions);
  /// With or without the batch and the channels. By default, the smallest that pools to the input's.
  ASTERN_ARG(optional<std::vector<int64_t>>, output_size);
};

}  // namespace functional

// These declare a layer, its options and its functional form.

#define ASTERN_POOL_FUNCTION(Name, function)                              \
  namespace functional {                                                  \
  using Name##FuncOptions = Name##Options;                                \
  Tensor function(const Tensor& input, const Name##FuncOptions& options); \
  }

#define ASTERN_POOL(Name, function, Type, ...) \
  using Name##Options = Type;                  \
  ASTERN_SPATIAL_MODULE(Name, __VA_ARGS__);    \
  ASTERN_POOL_FUNCTION(Name, function)

#define ASTERN_MAX_POOL(Name, function, Type, Required)                                                      \
  using Name##Options = Type;                                                                                \
  class Name##Impl : public detail::Spatial<Name##Impl, Name##Options, Required> {                           \
   public:                                                                                                   \
    using Spatial::Spatial;                                                                                  \
    Tensor forward(const Tensor& input);                                                                     \
    std::tuple<Tensor, Tensor> forward_with_indices(const Tensor& input);                                    \
    void pretty_print(std::ostream& out) const override;                                                     \
  };                                                                                                         \
  ASTERN_MODULE(Name);                                                                                       \
  ASTERN_POOL_FUNCTION(Name, function)                                                                       \
  namespace functional {                                                                                     \
  std::tuple<Tensor, Tensor> function##_with_indices(const Tensor& input, const Name##FuncOptions& options); \
  }

#define ASTERN_MAX_UNPOOL(Name, function, D)                                                     \
  using Name##Options = MaxUnpoolOptions<D>;                                                     \
  class Name##Impl : public detail::Spatial<Name##Impl, Name##Options, ExpandingArray<D>> {      \
   public:                                                                                       \
    using Spatial::Spatial;                                                                      \
    Tensor forward(const Tensor& input, const Tensor& indices,                                   \
                   const optional<std::vector<int64_t>>& output_size = nullopt);                 \
    void pretty_print(std::ostream& out) const override;                                         \
  };                                                                                             \
  ASTERN_MODULE(Name);                                                                           \
  namespace functional {                                                                         \
  using Name##FuncOptions = MaxUnpoolFuncOptions<D>;                                             \
  Tensor function(const Tensor& input, const Tensor& indices, const Name##FuncOptions& options); \
  }

/// Each window's largest element. The forms `_with_indices` add where it lies in its channel, in row-major order.
ASTERN_MAX_POOL(MaxPool1d, max_pool1d, MaxPoolOptions<1>, ExpandingArray<1>)
ASTERN_MAX_POOL(MaxPool2d, max_pool2d, MaxPoolOptions<2>, ExpandingArray<2>)
ASTERN_MAX_POOL(MaxPool3d, max_pool3d, MaxPoolOptions<3>, ExpandingArray<3>)

/// Zeros, with each element of the input at its index, as max pooling gave them.
ASTERN_MAX_UNPOOL(MaxUnpool1d, max_unpool1d, 1)
ASTERN_MAX_UNPOOL(MaxUnpool2d, max_unpool2d, 2)
ASTERN_MAX_UNPOOL(MaxUnpool3d, max_unpool3d, 3)

/// Each window's mean.
ASTERN_POOL(AvgPool1d, avg_pool1d, AvgPoolOptions<1>, ExpandingArray<1>)
ASTERN_POOL(AvgPool2d, avg_pool2d, AvgPoolOptions<2>, ExpandingArray<2>)
ASTERN_POOL(AvgPool3d, avg_pool3d, AvgPoolOptions<3>, ExpandingArray<3>)

/// Each window's norm; see `LPPoolOptions`.
ASTERN_POOL(LPPool1d, lp_pool1d, LPPoolOptions<1>, double, ExpandingArray<1>)
ASTERN_POOL(LPPool2d, lp_pool2d, LPPoolOptions<2>, double, ExpandingArray<2>)
ASTERN_POOL(LPPool3d, lp_pool3d, LPPoolOptions<3>, double, ExpandingArray<3>)

/// Max pooling to `output_size`, whatever the input's sizes.
ASTERN_MAX_POOL(AdaptiveMaxPool1d, adaptive_max_pool1d, AdaptiveMaxPoolOptions<detail::AdaptiveSize<1>>,
                detail::AdaptiveSize<1>)
ASTERN_MAX_POOL(AdaptiveMaxPool2d, adaptive_max_pool2d, AdaptiveMaxPoolOptions<detail::AdaptiveSize<2>>,
                detail::AdaptiveSize<2>)
ASTERN_MAX_POOL(AdaptiveMaxPool3d, adaptive_max_pool3d, AdaptiveMaxPoolOptions<detail::AdaptiveSize<3>>,
                detail::AdaptiveSize<3>)

/// Average pooling to `output_size`, whatever the input's sizes.
ASTERN_POOL(AdaptiveAvgPool1d, adaptive_avg_pool1d, AdaptiveAvgPoolOptions<detail::AdaptiveSize<1>>,
            detail::AdaptiveSize<1>)
ASTERN_POOL(AdaptiveAvgPool2d, adaptive_avg_pool2d, AdaptiveAvgPoolOptions<detail::AdaptiveSize<2>>,
            detail::AdaptiveSize<2>)
ASTERN_POOL(AdaptiveAvgPool3d, adaptive_avg_pool3d, AdaptiveAvgPoolOptions<detail::AdaptiveSize<3>>,
            detail::AdaptiveSize<3>)

}  // namespace astern::nn
#pragma GCC visibility pop

#undef ASTERN_MAX_UNPOOL
#undef ASTERN_MAX_POOL
#undef ASTERN_POOL
#undef ASTERN_POOL_FUNCTION
#undef ASTERN_POOL_WINDOW
