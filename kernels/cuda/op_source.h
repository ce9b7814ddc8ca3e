// Each primitive as an expression of CUDA C++, in the terms of prelude.h. Operands are names, or elements of arrays.
#pragma once

#include <string>
#include <string_view>

#include "core/primitive.h"

namespace astern::kernels::cuda {

std::string_view value_type(Dtype dtype);
/// In memory a bool is a byte, since any but zero is true.
std::string_view element_type(Dtype dtype);

std::string conversion_source(std::string_view value, Dtype from, Dtype to);

/// The expression for any op but `kCopy`, on operands of `dtype`. If the op can fault, the expression uses a `Fault*`
/// named `fault`.
std::string op_source(Op op, Dtype dtype, std::string_view a, std::string_view b = {}, std::string_view c = {});

std::string identity_source(Reducer reducer, Dtype dtype);

}  // namespace astern::kernels::cuda
