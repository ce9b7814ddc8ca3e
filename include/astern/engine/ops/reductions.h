// Ops that combine elements along dimensions. `keepdim` leaves those in the result, with size 1. Where an op takes a
// `dtype`, its input is converted to that first.
#pragma once

#include <tuple>

#include "astern/engine/forward.h"

#pragma GCC visibility push(default)
namespace astern {

/// The dimensions to reduce. `nullopt` means all of them. So does an empty list, but to `any` and `all` it means none.
class OptionalIntArrayRef : public IntArrayRef {
 public:
  using IntArrayRef::IntArrayRef;
  /// Borrows the list, as `IntArrayRef` does.
  constexpr OptionalIntArrayRef(IntArrayRef dims) : IntArrayRef(dims) {}
  constexpr OptionalIntArrayRef(std::nullopt_t) : has_value_(false) {}

  /// False only for `nullopt`, which otherwise looks like an empty list.
  constexpr bool has_value() const { return has_value_; }

 private:
  bool has_value_ = true;
};

/// Integers and bools give int64, except that `mean` refuses them. With no elements these give 0, 1 and NaN.
Tensor sum(const Tensor& x, optional<Dtype> dtype = nullopt);
Tensor sum(const Tensor& x, OptionalIntArrayRef dims, bool keepdim = false, optional<Dtype> dtype = nullopt);
Tensor prod(const Tensor& x, optional<Dtype> dtype = nullopt);
Tensor prod(const Tensor& x, int64_t dim, bool keepdim = false, optional<Dtype> dtype = nullopt);
Tensor mean(const Tensor& x, optional<Dtype> dtype = nullopt);
Tensor mean(const Tensor& x, OptionalIntArrayRef dims, bool keepdim = false, optional<Dtype> dtype = nullopt);
/// The same, leaving out NaNs.
Tensor nansum(const Tensor& x, OptionalIntArrayRef dims = nullopt, bool keepdim = false,
              optional<Dtype> dtype = nullopt);
Tensor nanmean(const Tensor& x, OptionalIntArrayRef dims = nullopt, bool keepdim = false,
               optional<Dtype> dtype = nullopt);
/// The sum of a matrix's diagonal.
Tensor trace(const Tensor& x);

/// The largest or smallest element; NaN beats every number. Elements that tie share the gradient equally. These and the
/// next five throw if there is nothing to choose from.
Tensor max(const Tensor& x);
Tensor min(const Tensor& x);
Tensor amax(const Tensor& x, IntArrayRef dims = {}, bool keepdim = false);
Tensor amin(const Tensor& x, IntArrayRef dims = {}, bool keepdim = false);
/// Values and their indices. The first of a tie is chosen, and gets the whole gradient.
std::tuple<Tensor, Tensor> max(const Tensor& x, int64_t dim, bool keepdim = false);
std::tuple<Tensor, Tensor> min(const Tensor& x, int64_t dim, bool keepdim = false);
/// The indices alone; with no `dim`, into the flattened tensor.
Tensor argmax(const Tensor& x, optional<int64_t> dim = nullopt, bool keepdim = false);
Tensor argmin(const Tensor& x, optional<int64_t> dim = nullopt, bool keepdim = false);
/// `amin` and `amax`.
std::tuple<Tensor, Tensor> aminmax(const Tensor& x, optional<int64_t> dim = nullopt, bool keepdim = false);
/// `maximum` and `minimum`.
Tensor max(const Tensor& x, const Tensor& other);
Tensor min(const Tensor& x, const Tensor& other);

/// Whether any, or every, element is not zero. The result is bool, or uint8 for uint8.
Tensor any(const Tensor& x);
Tensor any(const Tensor& x, int64_t dim, bool keepdim = false);
Tensor any(const Tensor& x, OptionalIntArrayRef dims, bool keepdim = false);
Tensor all(const Tensor& x);
Tensor all(const Tensor& x, int64_t dim, bool keepdim = false);
Tensor all(const Tensor& x, OptionalIntArrayRef dims, bool keepdim = false);
/// How many elements are not zero, as int64. NaN counts.
Tensor count_nonzero(const Tensor& x, OptionalIntArrayRef dims = nullopt);

/// Variance and standard deviation, of floating-point tensors. The divisor is the count less `correction`, which is 1
/// by default or if `unbiased`. The `int` forms keep `var(x, 0)` from being read as `var(x, false)`.
Tensor var(const Tensor& x, OptionalIntArrayRef dims = nullopt, const optional<Scalar>& correction = nullopt,
           bool keepdim = false);
Tensor var(const Tensor& x, OptionalIntArrayRef dims, bool unbiased, bool keepdim = false);
Tensor var(const Tensor& x, bool unbiased);
Tensor var(const Tensor& x, int dim);
Tensor std(const Tensor& x, OptionalIntArrayRef dims = nullopt, const optional<Scalar>& correction = nullopt,
           bool keepdim = false);
Tensor std(const Tensor& x, OptionalIntArrayRef dims, bool unbiased, bool keepdim = false);
Tensor std(const Tensor& x, bool unbiased);
Tensor std(const Tensor& x, int dim);
/// The same, and the mean.
std::tuple<Tensor, Tensor> var_mean(const Tensor& x, OptionalIntArrayRef dims = nullopt,
                                    const optional<Scalar>& correction = nullopt, bool keepdim = false);
std::tuple<Tensor, Tensor> var_mean(const Tensor& x, OptionalIntArrayRef dims, bool unbiased, bool keepdim = false);
std::tuple<Tensor, Tensor> var_mean(const Tensor& x, bool unbiased);
std::tuple<Tensor, Tensor> var_mean(const Tensor& x, int dim);
std::tuple<Tensor, Tensor> std_mean(const Tensor& x, OptionalIntArrayRef dims = nullopt,
                                    const optional<Scalar>& correction = nullopt, bool keepdim = false);
std::tuple<Tensor, Tensor> std_mean(const Tensor& x, OptionalIntArrayRef dims, bool unbiased, bool keepdim = false);
std::tuple<Tensor, Tensor> std_mean(const Tensor& x, bool unbiased);
std::tuple<Tensor, Tensor> std_mean(const Tensor& x, int dim);

/// The `p`-norm of floating-point elements; `p` is 2 by default, and may be 0, negative or infinite.
Tensor norm(const Tensor& x, const Scalar& p = 2);
Tensor norm(const Tensor& x, const optional<Scalar>& p, Dtype dtype);
Tensor norm(const Tensor& x, const optional<Scalar>& p, IntArrayRef dims, bool keepdim = false);
Tensor norm(const Tensor& x, const optional<Scalar>& p, IntArrayRef dims, bool keepdim, Dtype dtype);
/// The norm of `x - other`.
Tensor dist(const Tensor& x, const Tensor& other, const Scalar& p = 2);

/// `log(sum(exp(x)))`, `exp(x) / sum(exp(x))` and its logarithm, computed so that large elements do not overflow.
Tensor logsumexp(const Tensor& x, IntArrayRef dims, bool keepdim = false);
Tensor softmax(const Tensor& x, int64_t dim, optional<Dtype> dtype = nullopt);
Tensor log_softmax(const Tensor& x, int64_t dim, optional<Dtype> dtype = nullopt);

/// The functions above as methods.
class ReductionMethods {
 public:
  Tensor sum(optional<Dtype> dtype = nullopt) const;
  Tensor sum(OptionalIntArrayRef dims, bool keepdim = false, optional<Dtype> dtype = nullopt) const;
  Tensor prod(optional<Dtype> dtype = nullopt) const;
  Tensor prod(int64_t dim, bool keepdim = false, optional<Dtype> dtype = nullopt) const;
  Tensor mean(optional<Dtype> dtype = nullopt) const;
  Tensor mean(OptionalIntArrayRef dims, bool keepdim = false, optional<Dtype> dtype = nullopt) const;
  Tensor nansum(OptionalIntArrayRef dims = nullopt, bool keepdim = false, optional<Dtype> dtype = nullopt) const;
  Tensor nanmean(OptionalIntArrayRef dims = nullopt, bool keepdim = false, optional<Dtype> dtype = nullopt) const;
  Tensor trace() const;
  Tensor max() const;
  Tensor min() const;
  Tensor amax(IntArrayRef dims = {}, bool keepdim = false) const;
  Tensor amin(IntArrayRef dims = {}, bool keepdim = false) const;
  std::tuple<Tensor, Tensor> max(int64_t dim, bool keepdim = false) const;
  std::tuple<Tensor, Tensor> min(int64_t dim, bool keepdim = false) const;
  Tensor argmax(optional<int64_t> dim = nullopt, bool keepdim = false) const;
  Tensor argmin(optional<int64_t> dim = nullopt, bool keepdim = false) const;
  std::tuple<Tensor, Tensor> aminmax(optional<int64_t> dim = nullopt, bool keepdim = false) const;
  Tensor max(const Tensor& other) const;
  Tensor min(const Tensor& other) const;
  Tensor any() const;
  Tensor any(int64_t dim, bool keepdim = false) const;
  Tensor any(OptionalIntArrayRef dims, bool keepdim = false) const;
  Tensor all() const;
  Tensor all(int64_t dim, bool keepdim = false) const;
  Tensor all(OptionalIntArrayRef dims, bool keepdim = false) const;
  Tensor count_nonzero(OptionalIntArrayRef dims = nullopt) const;
  Tensor var(OptionalIntArrayRef dims = nullopt, const optional<Scalar>& correction = nullopt,
             bool keepdim = false) const;
  Tensor var(OptionalIntArrayRef dims, bool unbiased, bool keepdim = false) const;
  Tensor var(bool unbiased) const;
  Tensor var(int dim) const;
  Tensor std(OptionalIntArrayRef dims = nullopt, const optional<Scalar>& correction = nullopt,
             bool keepdim = false) const;
  Tensor std(OptionalIntArrayRef dims, bool unbiased, bool keepdim = false) const;
  Tensor std(bool unbiased) const;
  Tensor std(int dim) const;
  Tensor norm(const Scalar& p = 2) const;
  Tensor norm(const optional<Scalar>& p, Dtype dtype) const;
  Tensor norm(const optional<Scalar>& p, IntArrayRef dims, bool keepdim = false) const;
  Tensor norm(const optional<Scalar>& p, IntArrayRef dims, bool keepdim, Dtype dtype) const;
  Tensor dist(const Tensor& other, const Scalar& p = 2) const;
  Tensor logsumexp(IntArrayRef dims, bool keepdim = false) const;
  Tensor softmax(int64_t dim, optional<Dtype> dtype = nullopt) const;
  Tensor log_softmax(int64_t dim, optional<Dtype> dtype = nullopt) const;

  /// Sums over the dimensions along which `sizes` broadcasts to this tensor's shape.
  Tensor sum_to_size(IntArrayRef sizes) const;
};

}  // namespace astern
#pragma GCC visibility pop
