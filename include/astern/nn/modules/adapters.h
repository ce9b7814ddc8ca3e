// Modules that only fit something else into a `Sequential`.
#pragma once

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <utility>
#include <vector>

#include "astern/nn/arg.h"
#include "astern/nn/stateless.h"

#pragma GCC visibility push(default)
namespace astern::nn {

/// Gives its input.
ASTERN_STATELESS_MODULE(Identity, void, const Tensor& input);

/// `input.flatten(start_dim, end_dim)`.
struct FlattenOptions {
  ASTERN_ARG(int64_t, start_dim) = 1;
  ASTERN_ARG(int64_t, end_dim) = -1;
};
ASTERN_STATELESS_MODULE(Flatten, FlattenOptions, const Tensor& input);

/// `input.unflatten(dim, sizes)`.
struct UnflattenOptions {
  UnflattenOptions(int64_t dim, std::vector<int64_t> sizes) : dim_(dim), sizes_(std::move(sizes)) {}

  ASTERN_ARG(int64_t, dim);
  ASTERN_ARG(std::vector<int64_t>, sizes);
};

/// Splits dimension `dim` into `sizes`, whose product must be its size.
class UnflattenImpl : public detail::Stateless<UnflattenImpl, UnflattenOptions> {
 public:
  using Stateless::Stateless;
  UnflattenImpl(int64_t dim, std::vector<int64_t> sizes);

  Tensor forward(const Tensor& input);
  void pretty_print(std::ostream& out) const override;
};
ASTERN_MODULE(Unflatten);

/// `function(input, arguments...)`, as in `Functional(leaky_relu, 0.2)`. The arguments are copied.
class FunctionalImpl : public detail::Stateless<FunctionalImpl> {
 public:
  /// The callable, with any further arguments bound.
  using Function = std::function<Tensor(Tensor)>;

  /// Throws if it is empty.
  explicit FunctionalImpl(Function function);
  /// Binds the arguments that follow the input.
  template <class Callable, class First, class... Rest>
  explicit FunctionalImpl(Callable function, First first, Rest... rest)
      : FunctionalImpl(std::bind(std::move(function), std::placeholders::_1, std::move(first), std::move(rest)...)) {}

  Tensor forward(const Tensor& input);
  /// The same as `forward`.
  Tensor operator()(const Tensor& input) { return forward(input); }

  void pretty_print(std::ostream& out) const override;

 private:
  Function function_;
};
ASTERN_MODULE(Functional);

}  // namespace astern::nn
#pragma GCC visibility pop
