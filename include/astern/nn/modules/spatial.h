// The base of the layers that pool, pad or rearrange images. None of it is for users.
#pragma once

#include "astern/nn/arg.h"
#include "astern/nn/expanding_array.h"
#include "astern/nn/stateless.h"

#pragma GCC visibility push(default)
namespace astern::nn::detail {

/// It can also be made from the `Required` arguments of its options.
template <class Derived, class Options, class... Required>
class Spatial : public Stateless<Derived, Options> {
 public:
  using Stateless<Derived, Options>::Stateless;
  Spatial(const Required&... required) : Stateless<Derived, Options>(Options(required...)) {}
};

}  // namespace astern::nn::detail
#pragma GCC visibility pop

/// Defines `NameImpl` and its holder `Name`, given `NameOptions`. After the name come the `Required` types.
#define ASTERN_SPATIAL_MODULE(Name, ...)                                                            \
  class Name##Impl : public ::astern::nn::detail::Spatial<Name##Impl, Name##Options, __VA_ARGS__> { \
   public:                                                                                          \
    using Spatial::Spatial;                                                                         \
    Tensor forward(const Tensor& input);                                                            \
    void pretty_print(std::ostream& out) const override;                                            \
  };                                                                                                \
  ASTERN_MODULE(Name)
