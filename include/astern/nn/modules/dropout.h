// Layers that drop parts of their input at random while training, and otherwise pass it on.
#pragma once

#include <iosfwd>

#include "astern/nn/arg.h"
#include "astern/nn/module.h"

#pragma GCC visibility push(default)
namespace astern::nn {

/// For every layer here. A probability alone converts to it.
struct DropoutOptions {
  DropoutOptions(double p = 0.5) : p_(p) {}

  /// The probability of being dropped. Making a layer throws unless it is from 0 to 1.
  ASTERN_ARG(double, p);
  /// Whether the result overwrites the input.
  ASTERN_ARG(bool, inplace) = false;
};
/// The other layers' names for it.
using Dropout1dOptions = DropoutOptions;
using Dropout2dOptions = DropoutOptions;
using Dropout3dOptions = DropoutOptions;
using AlphaDropoutOptions = DropoutOptions;
using FeatureAlphaDropoutOptions = DropoutOptions;

namespace functional {

/// As `DropoutOptions`. Without `training`, nothing is dropped.
struct DropoutFuncOptions {
  ASTERN_ARG(double, p) = 0.5;
  ASTERN_ARG(bool, training) = true;
  ASTERN_ARG(bool, inplace) = false;
};
using Dropout1dFuncOptions = DropoutFuncOptions;
using Dropout2dFuncOptions = DropoutFuncOptions;
using Dropout3dFuncOptions = DropoutFuncOptions;

/// As in LibTorch, `training` is off by default here.
struct AlphaDropoutFuncOptions {
  ASTERN_ARG(double, p) = 0.5;
  ASTERN_ARG(bool, training) = false;
  ASTERN_ARG(bool, inplace) = false;
};
using FeatureAlphaDropoutFuncOptions = AlphaDropoutFuncOptions;

/// See the ops of the same names.
Tensor dropout(const Tensor& input, const DropoutFuncOptions& options = {});
Tensor alpha_dropout(const Tensor& input, const AlphaDropoutFuncOptions& options = {});
Tensor feature_alpha_dropout(const Tensor& input, const FeatureAlphaDropoutFuncOptions& options = {});

/// These drop whole channels of a batch with that many dimensions after the channels. An input of any other rank counts
/// as one sample, with its channels first.
Tensor dropout1d(const Tensor& input, const Dropout1dFuncOptions& options = {});
Tensor dropout2d(const Tensor& input, const Dropout2dFuncOptions& options = {});
Tensor dropout3d(const Tensor& input, const Dropout3dFuncOptions& options = {});

}  // namespace functional

namespace detail {

void check_dropout(const char* layer, const DropoutOptions& options);
void print_dropout(std::ostream& out, const char* layer, const DropoutOptions& options);

/// The layer that calls `function`, whose options are a `FuncOptions`. `Derived::kName` names it.
template <class Derived, auto function, class FuncOptions = functional::DropoutFuncOptions>
class DropoutBase : public Cloneable<Derived> {
 public:
  DropoutBase(double p) : DropoutBase(DropoutOptions(p)) {}
  explicit DropoutBase(const DropoutOptions& options = {}) : options(options) { DropoutBase::reset(); }

  Tensor forward(const Tensor& input) {
    auto& self = static_cast<Derived&>(*this);
    if (detail::owes_hooks(self)) return detail::call_with_hooks(self, input);

    return function(input, FuncOptions().p(options.p()).training(this->is_training()).inplace(options.inplace()));
  }

  void reset() override { check_dropout(Derived::kName, options); }
  void pretty_print(std::ostream& out) const override { print_dropout(out, Derived::kName, options); }

  DropoutOptions options;
};

}  // namespace detail

/// Zeroes single elements, and divides the others by `1 - p`.
class DropoutImpl : public detail::DropoutBase<DropoutImpl, functional::dropout> {
  friend DropoutBase;
  static constexpr const char* kName = "Dropout";

 public:
  using DropoutBase::DropoutBase;
};
ASTERN_MODULE(Dropout);

/// `Dropout` of whole channels of `[batch, channels, length]`. See `functional::dropout1d` for other ranks.
class Dropout1dImpl : public detail::DropoutBase<Dropout1dImpl, functional::dropout1d> {
  friend DropoutBase;
  static constexpr const char* kName = "Dropout1d";

 public:
  using DropoutBase::DropoutBase;
};
ASTERN_MODULE(Dropout1d);

/// The same for `[batch, channels, height, width]`.
class Dropout2dImpl : public detail::DropoutBase<Dropout2dImpl, functional::dropout2d> {
  friend DropoutBase;
  static constexpr const char* kName = "Dropout2d";

 public:
  using DropoutBase::DropoutBase;
};
ASTERN_MODULE(Dropout2d);

/// The same for `[batch, channels, depth, height, width]`.
class Dropout3dImpl : public detail::DropoutBase<Dropout3dImpl, functional::dropout3d> {
  friend DropoutBase;
  static constexpr const char* kName = "Dropout3d";

 public:
  using DropoutBase::DropoutBase;
};
ASTERN_MODULE(Dropout3d);

/// For use after `SELU`: it drops single elements, and keeps zero mean and unit variance.
class AlphaDropoutImpl
    : public detail::DropoutBase<AlphaDropoutImpl, functional::alpha_dropout, functional::AlphaDropoutFuncOptions> {
  friend DropoutBase;
  static constexpr const char* kName = "AlphaDropout";

 public:
  using DropoutBase::DropoutBase;
};
ASTERN_MODULE(AlphaDropout);

/// `AlphaDropout` of whole channels of `[batch, channels, ...]`.
class FeatureAlphaDropoutImpl : public detail::DropoutBase<FeatureAlphaDropoutImpl, functional::feature_alpha_dropout,
                                                           functional::AlphaDropoutFuncOptions> {
  friend DropoutBase;
  static constexpr const char* kName = "FeatureAlphaDropout";

 public:
  using DropoutBase::DropoutBase;
};
ASTERN_MODULE(FeatureAlphaDropout);

}  // namespace astern::nn
#pragma GCC visibility pop
