// Putting elements in order, and choosing them by rank. NaN is above every number. Every sort is stable, whether or not
// that is asked for. A pair of results holds values and their int64 indices.
#pragma once

#include <string_view>
#include <tuple>

#include "astern/engine/forward.h"

#pragma GCC visibility push(default)
namespace astern {

/// A copy of `x` with each line along `dim` in order, and where along `dim` each element came from.
std::tuple<Tensor, Tensor> sort(const Tensor& x, int64_t dim = -1, bool descending = false);
std::tuple<Tensor, Tensor> sort(const Tensor& x, optional<bool> stable, int64_t dim = -1, bool descending = false);
/// Those indices alone.
Tensor argsort(const Tensor& x, int64_t dim = -1, bool descending = false);
Tensor argsort(const Tensor& x, bool stable, int64_t dim = -1, bool descending = false);
/// Keeps `argsort(x, 0)` from being ambiguous.
Tensor argsort(const Tensor& x, int dim);

/// The first `k` after sorting. They come in order even if `sorted` allows any.
std::tuple<Tensor, Tensor> topk(const Tensor& x, int64_t k, int64_t dim = -1, bool largest = true, bool sorted = true);
/// The `k`-th smallest, counting from 1.
std::tuple<Tensor, Tensor> kthvalue(const Tensor& x, int64_t k, int64_t dim = -1, bool keepdim = false);

/// The middle element, or the lower of two; NaN if any element is. With no `dim`, ties share the gradient equally.
Tensor median(const Tensor& x);
std::tuple<Tensor, Tensor> median(const Tensor& x, int64_t dim, bool keepdim = false);
/// The smallest of the most frequent values, and where it last occurs.
std::tuple<Tensor, Tensor> mode(const Tensor& x, int64_t dim = -1, bool keepdim = false);

/// What lies a fraction `q` of the way through the sorted elements; NaN if any is. A vector `q` adds a first dimension.
/// Between two elements, `interpolation` is "linear", "lower", "higher", "midpoint" or "nearest".
Tensor quantile(const Tensor& x, const Tensor& q, optional<int64_t> dim = nullopt, bool keepdim = false,
                std::string_view interpolation = "linear");
Tensor quantile(const Tensor& x, double q, optional<int64_t> dim = nullopt, bool keepdim = false,
                std::string_view interpolation = "linear");

/// The functions above as methods.
class SortingMethods {
 public:
  std::tuple<Tensor, Tensor> sort(int64_t dim = -1, bool descending = false) const;
  std::tuple<Tensor, Tensor> sort(optional<bool> stable, int64_t dim = -1, bool descending = false) const;
  Tensor argsort(int64_t dim = -1, bool descending = false) const;
  Tensor argsort(bool stable, int64_t dim = -1, bool descending = false) const;
  Tensor argsort(int dim) const;
  std::tuple<Tensor, Tensor> topk(int64_t k, int64_t dim = -1, bool largest = true, bool sorted = true) const;
  std::tuple<Tensor, Tensor> kthvalue(int64_t k, int64_t dim = -1, bool keepdim = false) const;
  Tensor median() const;
  std::tuple<Tensor, Tensor> median(int64_t dim, bool keepdim = false) const;
  std::tuple<Tensor, Tensor> mode(int64_t dim = -1, bool keepdim = false) const;
  Tensor quantile(const Tensor& q, optional<int64_t> dim = nullopt, bool keepdim = false,
                  std::string_view interpolation = "linear") const;
  Tensor quantile(double q, optional<int64_t> dim = nullopt, bool keepdim = false,
                  std::string_view interpolation = "linear") const;

  /// These two are described in counting.h.
  Tensor bincount() const;
  Tensor bincount(const optional<Tensor>& weights, int64_t minlength = 0) const;
  Tensor histc(int64_t bins = 100, const Scalar& min = 0, const Scalar& max = 0) const;
};

}  // namespace astern
#pragma GCC visibility pop
