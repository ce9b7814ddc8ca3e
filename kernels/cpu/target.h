// The kinds of processor for which code is generated.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "astern/core/dtype.h"

namespace astern::kernels::cpu {

/// A level of the instruction set, such as x86-64-v3. Its code runs on every processor of that level or a higher one.
class Target {
 public:
  static constexpr int kMostLevels = 5;

  /// The levels of this architecture, the lowest first.
  static std::vector<Target> all();
  /// The highest that the processor has, and that `ASTERN_MAX_ISA` allows.
  static Target host();

  int level() const { return level_; }
  std::string_view name() const;
  /// LLVM's names for the level.
  const char* processor() const;
  const char* features() const;

  /// The float32 values in a vector: 4, 8 or 16.
  int lanes() const;
  int lanes_of(Dtype dtype) const { return elementSize(dtype) == 8 ? lanes() / 2 : lanes(); }
  /// How many vector registers there are.
  int registers() const;
  /// Whether a masked load or store is as fast as a plain one, so that a loop needs no separate tail.
  bool has_cheap_masks() const { return lanes() == 16; }
  /// Whether it multiplies vectors of this dtype, two terms to a lane.
  bool multiplies_pairs(Dtype dtype) const;
  /// The size of a core's second-level cache: the machine's, or a usual one for the level if the system does not say.
  /// It must decide neither the code nor the order of a sum.
  int64_t cache_bytes() const;

  bool operator==(const Target&) const = default;

 private:
  explicit Target(int level) : level_(level) {}

  int level_;
};

}  // namespace astern::kernels::cpu
