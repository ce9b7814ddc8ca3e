// Elementary functions as vector code, for float32 and float64.
//
// Each bound is on the error against the exact result, in units of its last place (ULP), in either dtype and over the
// whole range, denormals included. NaN, infinities and signed zeros come out as in <cmath>.
#pragma once

#include "kernels/cpu/ir.h"

namespace astern::kernels::cpu::math {

ir::Value exp(const ir::Value& x);      // 1.5 ULP
ir::Value exp2(const ir::Value& x);     // 1.5 ULP
ir::Value expm1(const ir::Value& x);    // 2.5 ULP
ir::Value log(const ir::Value& x);      // 1.5 ULP
ir::Value log1p(const ir::Value& x);    // 2 ULP
ir::Value sin(const ir::Value& x);      // 2 ULP
ir::Value cos(const ir::Value& x);      // 2 ULP
ir::Value tanh(const ir::Value& x);     // 3 ULP
ir::Value sigmoid(const ir::Value& x);  // 3 ULP
ir::Value erf(const ir::Value& x);      // 1.5 ULP

/// Returns exactly what `sin` and `cos` would, for little more than the cost of one of them.
ir::Values sin_and_cos(const ir::Value& x);

/// As `std::fmod`, which is exact.
ir::Value fmod(const ir::Value& a, const ir::Value& b);

// These call SLEEF.
ir::Value log2(const ir::Value& x);                               // 1 ULP
ir::Value log10(const ir::Value& x);                              // 1 ULP
ir::Value erfc(const ir::Value& x);                               // 1.5 ULP
ir::Value pow(const ir::Value& base, const ir::Value& exponent);  // 1 ULP
ir::Value atan2(const ir::Value& y, const ir::Value& x);          // 1 ULP

}  // namespace astern::kernels::cpu::math
