// The interface through which random ops learn which part of a stream is theirs.
#pragma once

#include "astern/engine/generator.h"

namespace astern::engine {

class RandomSource {
 public:
  /// Called in place of `generator.reserve(count)`.
  virtual Generator::Position reserve(const Generator& generator, uint64_t count) = 0;

 protected:
  ~RandomSource() = default;
};

/// Asks `source`, or the generator itself if that is null.
inline Generator::Position reserve_from(RandomSource* source, const Generator& generator, uint64_t count) {
  return source != nullptr ? source->reserve(generator, count) : generator.reserve(count);
}

}  // namespace astern::engine
