// The maths functions that are generated inline.
#pragma once

#include <array>
#include <cmath>

#include "core/primitive.h"

namespace astern::kernels::test {

struct Function {
  Op op;
  double (*for_float32)(double);  // Each is exact enough to judge that dtype.
  long double (*for_float64)(long double);
  double bound;  // As emit_math.h states it.
};

inline const std::array<Function, 9> kFunctions{{
    {Op::kExp, std::exp, std::exp, 1.5},
    {Op::kExpm1, std::expm1, std::expm1, 2.5},
    {Op::kLog, std::log, std::log, 1.5},
    {Op::kLog1p, std::log1p, std::log1p, 2},
    {Op::kSin, std::sin, std::sin, 2},
    {Op::kCos, std::cos, std::cos, 2},
    {Op::kTanh, std::tanh, std::tanh, 3},
    {Op::kSigmoid, [](double x) { return 1 / (1 + std::exp(-x)); },
     [](long double x) { return 1 / (1 + std::exp(-x)); }, 3},
    {Op::kErf, std::erf, std::erf, 1.5},
}};

}  // namespace astern::kernels::test
