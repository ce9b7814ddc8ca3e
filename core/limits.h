// Every limit on what a user may ask for. docs/limits.md states them, and a test holds the two together.
#pragma once

#include <cstdint>

namespace astern {

inline constexpr int64_t kMostDimensions = 64;
/// Small enough that a count of bytes, or the sum of two offsets, cannot overflow.
inline constexpr int64_t kMostElements = int64_t{1} << 56;
/// The bytes in one tensor.
inline constexpr int64_t kMostBytes = int64_t{1} << 48;
/// The size of an image, a window, a stride or a padding along one dimension. No product of two such sizes overflows.
inline constexpr int64_t kMostSpatialSize = INT32_MAX;
/// The views that one op may return. Each takes some hundreds of bytes, however few its elements.
inline constexpr int64_t kMostPieces = int64_t{1} << 24;
/// The layers that an RNN or a transformer may be asked to make.
inline constexpr int64_t kMostLayers = int64_t{1} << 16;

/// The size and the depth of a safetensors file's header. The limit on its size is the format's own.
inline constexpr int64_t kMostHeaderBytes = 100'000'000;
inline constexpr int64_t kMostHeaderNesting = 16;

/// A zip archive's files may total this many bytes, and this many times the archive's own size besides.
inline constexpr uint64_t kLeastZipAllowance = 32 << 20, kMostZipExpansion = 100;
/// A pickle's size without its tensors' elements, and how deeply its containers nest.
inline constexpr int64_t kMostPickleBytes = 100'000'000, kMostPickleNesting = 200;
/// A pickle may use this many objects, counting each use, and this many more for each of its bytes.
inline constexpr int64_t kLeastPickleAllowance = 100'000, kMostPickleExpansion = 4;

/// The depth of modules within modules, which are walked by recursion.
inline constexpr int64_t kMostModuleNesting = 1000;
/// The depth of backward passes that are started from hooks or custom functions. Each level holds some stack.
inline constexpr int64_t kMostPassNesting = 20'000;

/// The threads that run kernels, or that work for one data loader.
inline constexpr int64_t kMostThreads = 4096;

}  // namespace astern
