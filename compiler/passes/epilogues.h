// A product that is only added to something, as to a bias, a running sum or a weight, would be stored and read again at
// once. This pass lets the matmul add as it goes, and scale first if need be.
#pragma once

#include "compiler/dataflow.h"

namespace astern::compiler {

/// The fused node takes the product's place in the order, so that no operand lives longer. There must be no dead code.
void add_within_products(Dataflow& dataflow);

}  // namespace astern::compiler
