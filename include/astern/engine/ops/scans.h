// Running totals along a dimension, and the differences that undo them.
#pragma once

#include <tuple>

#include "astern/engine/forward.h"

#pragma GCC visibility push(default)
namespace astern {

/// The input is first converted to `dtype`. By default integers and bools give int64.
Tensor cumsum(const Tensor& x, int64_t dim, optional<Dtype> dtype = nullopt);
Tensor cumprod(const Tensor& x, int64_t dim, optional<Dtype> dtype = nullopt);

/// The largest or smallest element so far, and its index. NaN beats every number, and the last of a tie is chosen.
std::tuple<Tensor, Tensor> cummax(const Tensor& x, int64_t dim);
std::tuple<Tensor, Tensor> cummin(const Tensor& x, int64_t dim);

/// `log(cumsum(exp(x)))`, computed so that nothing overflows.
Tensor logcumsumexp(const Tensor& x, int64_t dim);

/// Each element less the one before it, `n` times over, after `prepend` and `append` are joined on. Bools give "xor".
Tensor diff(const Tensor& x, int64_t n = 1, int64_t dim = -1);
Tensor diff(const Tensor& x, int64_t n, int64_t dim, const optional<Tensor>& prepend);
Tensor diff(const Tensor& x, int64_t n, int64_t dim, const optional<Tensor>& prepend, const optional<Tensor>& append);

/// The functions above as methods, and their forms in place.
class ScanMethods {
 public:
  Tensor cumsum(int64_t dim, optional<Dtype> dtype = nullopt) const;
  Tensor cumprod(int64_t dim, optional<Dtype> dtype = nullopt) const;
  std::tuple<Tensor, Tensor> cummax(int64_t dim) const;
  std::tuple<Tensor, Tensor> cummin(int64_t dim) const;
  Tensor logcumsumexp(int64_t dim) const;
  Tensor diff(int64_t n = 1, int64_t dim = -1) const;
  Tensor diff(int64_t n, int64_t dim, const optional<Tensor>& prepend) const;
  Tensor diff(int64_t n, int64_t dim, const optional<Tensor>& prepend, const optional<Tensor>& append) const;

  /// These write the totals to this tensor, whose dtype stays.
  Tensor& cumsum_(int64_t dim) const;
  Tensor& cumprod_(int64_t dim) const;
};

}  // namespace astern
#pragma GCC visibility pop
