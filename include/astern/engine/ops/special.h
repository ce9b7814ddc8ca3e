// Special functions, under SciPy's names.
#pragma once

#include "astern/engine/tensor.h"

#pragma GCC visibility push(default)
namespace astern {

/// `sin(pi x) / (pi x)`, and 1 at 0.
Tensor sinc(const Tensor& x);

namespace special {

/// The ops of the same names.
using astern::digamma, astern::erf, astern::erfc, astern::erfinv, astern::exp2, astern::expm1, astern::log1p,
    astern::log_softmax;
using astern::logit, astern::logsumexp, astern::round, astern::sinc, astern::softmax, astern::xlogy;
/// Other names for ops.
inline Tensor expit(const Tensor& x) { return sigmoid(x); }
inline Tensor gammaln(const Tensor& x) { return lgamma(x); }
inline Tensor psi(const Tensor& x) { return digamma(x); }

/// `-x log(x)`, which is 0 at 0 and -inf below; and `x log1p(y)`, which is 0 where `x` is.
Tensor entr(const Tensor& x);
Tensor xlog1py(const Tensor& x, const Tensor& y);
/// The logarithm of the gamma function of `p` dimensions.
Tensor multigammaln(const Tensor& x, int64_t p);

/// `exp(x^2) erfc(x)`.
Tensor erfcx(const Tensor& x);
/// The standard normal distribution function, its logarithm and its inverse. They stay accurate far into the tails.
Tensor ndtr(const Tensor& x);
Tensor log_ndtr(const Tensor& x);
Tensor ndtri(const Tensor& p);

}  // namespace special
}  // namespace astern
#pragma GCC visibility pop
