// What the tests of random programs share: their seeds, and how two runs are compared.
#pragma once

#include <fmt/ranges.h>

#include "test/tracing/random_scene.h"

namespace astern::test {

struct Seeds {
  uint64_t first, count;
};
/// From RANDOM_PROGRAMS_FIRST and RANDOM_PROGRAMS_COUNT.
Seeds chosen_seeds(uint64_t default_count);

/// Empty if there is none.
std::string first_difference(const Transcript& eager, const Transcript& compiled);

}  // namespace astern::test
