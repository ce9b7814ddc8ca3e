#include "cache/offsets.h"

#include "cache/programs.h"

namespace astern::cache {

Offsets::Offsets(IntArrayRef values, size_t num_inputs) : constants_(values.vec()) {
  for (size_t i = 0; i < num_inputs; ++i) constants_[inputs_.emplace_back(i)] = kInput;
}

std::optional<size_t> Offsets::first_moved(IntArrayRef values) const {
  if (values == IntArrayRef(constants_)) return std::nullopt;
  for (size_t i = 0; i < constants_.size(); ++i) {
    if (has_moved(i, values)) return i;
  }
  return std::nullopt;
}

Offsets Offsets::widened_for(IntArrayRef values) const {
  constexpr int kMostNarrowSteps = 3;
  ++counters().widenings;
  Offsets wider(constants_);
  wider.widenings_ = widenings_ + 1;
  for (size_t i = 0; i < constants_.size(); ++i) {
    if (constants_[i] == values[i] && (widenings_ < kMostNarrowSteps || values[i] == 0)) continue;
    wider.constants_[wider.inputs_.emplace_back(i)] = kInput;
  }
  return wider;
}

}  // namespace astern::cache
