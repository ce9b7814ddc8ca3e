#include "test/tracing/random_transcript.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>

namespace astern::test {
namespace {

uint64_t setting(const char* name, uint64_t otherwise) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoull(text) : otherwise;
}

// Rounding errors are as large as the terms of a sum, which may then cancel.
double tolerance_of(const Transcript& transcript) {
  double largest = 1;
  for (const Observation& observation : transcript.observations) {
    for (const double value : observation.values)
      largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  }
  return largest * (transcript.has_float32 ? 1e-4 : 1e-11);
}

}  // namespace

std::string first_difference(const Transcript& eager, const Transcript& compiled) {
  const auto is_close = [tolerance = tolerance_of(eager)](double a, double b) {
    return a == b || std::abs(a - b) <= tolerance || (std::isnan(a) && std::isnan(b));
  };
  const auto is_same = [&](const Observation& a, const Observation& b) {
    return a.text == b.text && std::ranges::equal(a.values, b.values, is_close);
  };
  const auto [expected, actual] = std::ranges::mismatch(eager.observations, compiled.observations, is_same);
  if (expected == eager.observations.end() && actual == compiled.observations.end()) return "";
  const auto text = [](auto at, const Transcript& transcript) {
    return at == transcript.observations.end() ? "the end" : fmt::format("{} {}", at->text, at->values);
  };
  return fmt::format("eager:    {}\ncompiled: {}", text(expected, eager), text(actual, compiled));
}

Seeds chosen_seeds(uint64_t default_count) {
  return {setting("RANDOM_PROGRAMS_FIRST", 0), setting("RANDOM_PROGRAMS_COUNT", default_count)};
}

}  // namespace astern::test
