// The maths functions whose results are not exact.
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

inline const std::array<Function, 13> kFunctions{{
    {Op::kExp, std::exp, std::exp, 1.5},
    {Op::kExp2, std::exp2, std::exp2, 1.5},
    {Op::kExpm1, std::expm1, std::expm1, 2.5},
    {Op::kLog, std::log, std::log, 1.5},
    {Op::kLog2, std::log2, std::log2, 1},
    {Op::kLog10, std::log10, std::log10, 1},
    {Op::kLog1p, std::log1p, std::log1p, 2},
    {Op::kSin, std::sin, std::sin, 2},
    {Op::kCos, std::cos, std::cos, 2},
    {Op::kTanh, std::tanh, std::tanh, 3},
    {Op::kSigmoid, [](double x) { return 1 / (1 + std::exp(-x)); },
     [](long double x) { return 1 / (1 + std::exp(-x)); }, 3},
    {Op::kErf, std::erf, std::erf, 1.5},
    {Op::kErfc, std::erfc, std::erfc, 1.5},
}};

struct BinaryFunction {
  Op op;
  long double (*exact)(long double, long double);
  double bound;
};

inline const std::array<BinaryFunction, 2> kBinaryFunctions{{{Op::kPow, std::pow, 1}, {Op::kAtan2, std::atan2, 1}}};

}  // namespace astern::kernels::test
