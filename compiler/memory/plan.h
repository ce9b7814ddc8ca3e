// Decides before any run where each value will live, so that a run allocates its arenas and its outputs, and no more.
// An arena holds temporaries, and a run has it from the first launch that touches it to the last.
#pragma once

#include <cstdint>
#include <vector>

#include "compiler/lowering.h"

namespace astern::compiler {

struct Location {
  enum class Space : uint8_t { kArena, kConstants, kInput, kOutput };

  Space space = Space::kArena;
  int32_t index = 0;   // Which input, output or arena.
  int64_t offset = 0;  // In bytes.
};

struct MemoryPlan {
  struct Arena {
    Device device;
    int64_t bytes;
  };

  int64_t arena_bytes() const;

  std::vector<Launch> launches;
  std::vector<Location> locations;  // For each value that a launch touches.
  std::vector<Arena> arenas;
  std::vector<int64_t> constants;  // The constants' bytes. Each constant starts on a word boundary.
  size_t first_write_back = 0;     // The first launch that changes an input, or the number of launches.
};

/// The results must be distinct.
MemoryPlan plan_memory(const Dataflow& dataflow, std::vector<Launch> launches);

}  // namespace astern::compiler
