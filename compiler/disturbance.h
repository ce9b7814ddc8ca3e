#pragma once

#include "compiler/dataflow.h"

namespace astern::compiler {

/// The same dataflow with an exaggerated rounding error added wherever two correct programs may differ: in sums and
/// products of many terms, whose order is free, and in the maths functions. How far the results move shows how much of
/// each is rounding noise. A result whose terms cancel can be nothing but noise.
Dataflow disturbed(const Dataflow& dataflow);

}  // namespace astern::compiler
