#pragma once

#include "kernels/backend.h"

namespace astern::kernels::reference {

std::unique_ptr<const Kernel> make_kernel(const Attention& work);

}  // namespace astern::kernels::reference
