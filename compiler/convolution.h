// A convolution as an Operation. Its extents are the batch, the groups, the output's and the input's channels in a
// group, and then the spatial sizes of the input, the weight and the output. Each array moves along its own loops
// alone, and those that the result lacks are reduced. Its steps are the strides, then the paddings, then the dilations.
#pragma once

#include "compiler/operation.h"

namespace astern::compiler {

Operation as_operation(const kernels::Convolution& work);
/// Where one of the arrays lies, over that operation's extents.
Region region_of(const kernels::Convolution& work, conv::Role role);

/// The reverse of those two. The offsets of the layouts are 0.
kernels::Convolution as_convolution(const Operation& operation, const Region& a, const Region& b);

}  // namespace astern::compiler
