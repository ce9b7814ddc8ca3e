// Finding which bin an element belongs to, and counting those that belong together. No result has a gradient.
#pragma once

#include <string_view>
#include <tuple>

#include "astern/engine/tensor.h"

#pragma GCC visibility push(default)
namespace astern {

/// Where each of `values` would go in the last dimension of `sorted`: before its equals, or after them if `right` or if
/// `side` is "right". `sorted` is a vector, or has the other dimensions of `values`. If it is not yet in order,
/// `sorter` is its `argsort`.
Tensor searchsorted(const Tensor& sorted, const Tensor& values, bool out_int32 = false, bool right = false,
                    optional<std::string_view> side = nullopt, const optional<Tensor>& sorter = nullopt);
Tensor searchsorted(const Tensor& sorted, const Scalar& value, bool out_int32 = false, bool right = false,
                    optional<std::string_view> side = nullopt, const optional<Tensor>& sorter = nullopt);
/// The same for a vector of `boundaries`.
Tensor bucketize(const Tensor& values, const Tensor& boundaries, bool out_int32 = false, bool right = false);

/// How many of the elements fall in each of `bins` equal parts of `[min, max]`. If the two are equal, the elements' own
/// range is read on the host.
Tensor histc(const Tensor& x, int64_t bins = 100, const Scalar& min = 0, const Scalar& max = 0);

/// Whether each of `elements` is among `members`.
Tensor isin(const Tensor& elements, const Tensor& members, bool assume_unique = false, bool invert = false);

// The shapes of the rest depend on values, so code that calls them cannot be compiled.

/// How often each whole number from 0 occurs in the vector `x`, or the sum of its `weights`.
Tensor bincount(const Tensor& x, const optional<Tensor>& weights = nullopt, int64_t minlength = 0);

/// One element of each run of equal ones in the flattened `x`, the run of each element, and the runs' lengths. A result
/// that is not asked for is empty. `_unique` and `_unique2` sort first, even if `sorted` allows any order.
std::tuple<Tensor, Tensor, Tensor> unique_consecutive(const Tensor& x, bool return_inverse = false,
                                                      bool return_counts = false);
std::tuple<Tensor, Tensor> _unique(const Tensor& x, bool sorted = true, bool return_inverse = false);
std::tuple<Tensor, Tensor, Tensor> _unique2(const Tensor& x, bool sorted = true, bool return_inverse = false,
                                            bool return_counts = false);

/// The distinct slices along `dim` in sorted order, which of them each slice is, and how often each occurs. As LibTorch
/// does, it gives all three, whatever is asked for.
std::tuple<Tensor, Tensor, Tensor> unique_dim(const Tensor& x, int64_t dim, bool sorted = true,
                                              bool return_inverse = false, bool return_counts = false);

}  // namespace astern
#pragma GCC visibility pop
