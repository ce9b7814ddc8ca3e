#pragma once

#include "astern/core/device.h"

namespace astern::test {

/// Where the op tables and the random programs run: the CPU, unless the program's first arguments are `--device NAME`.
Device chosen_device();

/// The op tables check one row in this many: all, unless `--sample COUNT` follows the device.
int rows_per_sample();

}  // namespace astern::test
