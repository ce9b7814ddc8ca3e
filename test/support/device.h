#pragma once

#include "astern/core/device.h"

namespace astern::test {

/// Where the op tables and the random programs run: the CPU, unless the program's first arguments are `--device NAME`.
Device chosen_device();

}  // namespace astern::test
