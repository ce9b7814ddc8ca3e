// The bases of layers that register nothing. None of it is for users.
#pragma once

#include <iosfwd>
#include <utility>

#include "astern/nn/module.h"

#pragma GCC visibility push(default)
namespace astern::nn::detail {

/// Keeps the layer's options, which `forward` reads at each call.
template <class Derived, class Options = void>
class Stateless : public Cloneable<Derived> {
 public:
  /// Deleted if an option has no default.
  Stateless() = default;
  explicit Stateless(Options options) : options(std::move(options)) {}

  void reset() override {}

  Options options;
};

/// For a layer with no options.
template <class Derived>
class Stateless<Derived, void> : public Cloneable<Derived> {
 public:
  void reset() override {}
};

}  // namespace astern::nn::detail
#pragma GCC visibility pop

/// Defines `NameImpl` and its holder `Name`. `Options` may be `void`; after it come the parameters of `forward`.
#define ASTERN_STATELESS_MODULE(Name, Options, ...)                                \
  class Name##Impl : public ::astern::nn::detail::Stateless<Name##Impl, Options> { \
   public:                                                                         \
    using Stateless::Stateless;                                                    \
    Tensor forward(__VA_ARGS__);                                                   \
    void pretty_print(std::ostream& out) const override;                           \
  };                                                                               \
  ASTERN_MODULE(Name)
