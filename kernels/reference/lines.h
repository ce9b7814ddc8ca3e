// Sorts and scans, one checked element at a time.
#pragma once

#include "kernels/backend.h"

namespace astern::kernels::reference {

std::unique_ptr<const Kernel> make_kernel(const Sort& sort);
std::unique_ptr<const Kernel> make_kernel(const Scan& scan);

}  // namespace astern::kernels::reference
