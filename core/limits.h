// Every limit on what a user may ask for. docs/limits.md states them, and a test holds the two together.
#pragma once

#include <cstdint>

namespace astern {

inline constexpr int64_t kMostDimensions = 64;
/// Small enough that a count of bytes, or the sum of two offsets, cannot overflow.
inline constexpr int64_t kMostElements = int64_t{1} << 56;
/// In one tensor.
inline constexpr int64_t kMostBytes = int64_t{1} << 48;
/// Of an image, a window, a stride or a padding, so that no product of two overflows.
inline constexpr int64_t kMostSpatialSize = INT32_MAX;
/// The views that one op may return. Each takes some hundreds of bytes, however few its elements.
inline constexpr int64_t kMostPieces = int64_t{1} << 24;
/// That a module may make from a number.
inline constexpr int64_t kMostLayers = int64_t{1} << 16;

/// Of a safetensors file. The first is the format's own.
inline constexpr int64_t kMostHeaderBytes = 100'000'000;
inline constexpr int64_t kMostHeaderNesting = 16;

/// Modules within modules, which are walked by recursion.
inline constexpr int64_t kMostModuleNesting = 1000;
/// Backward passes within hooks or custom functions. Each holds some stack.
inline constexpr int64_t kMostPassNesting = 20'000;

/// Of kernels, or of one data loader.
inline constexpr int64_t kMostThreads = 4096;

}  // namespace astern
