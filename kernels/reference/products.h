// Matrix products and convolutions, one checked term at a time.
#pragma once

#include "kernels/backend.h"

namespace astern::kernels::reference {

std::unique_ptr<const Kernel> make_kernel(const Matmul& matmul);
std::unique_ptr<const Kernel> make_kernel(const Convolution& work);

}  // namespace astern::kernels::reference
