#pragma once

#include "compiler/dataflow.h"

namespace astern::compiler {

/// The same dataflow with an exaggerated rounding error added wherever two correct programs may differ: in sums and
/// products of many terms, whose order is free, and in the maths functions. How far its results move shows how much of
/// them is noise. That can be all of a result whose terms cancel.
Dataflow disturbed(const Dataflow& dataflow);

}  // namespace astern::compiler
