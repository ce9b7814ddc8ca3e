// The caching allocator. A training step asks for the same sizes again and again, and blocks that went back to the
// system would cost a page fault for each page on their next use.
#pragma once

#include <cstdint>

#include "astern/core/device.h"

namespace astern::memory {

inline constexpr int64_t kAlignment = 64;

/// Owns a piece of uninitialised memory, counted in `stats()`. Thread-safe.
class Block {
 public:
  Block() = default;
  /// Throws an `Error` if the device, which is resolved, has no room even after the cache is emptied.
  explicit Block(int64_t bytes, Device device = kCPU) : Block(bytes, device, /*is_fresh=*/false) {}
  /// The same, but it leaves a GPU's cache alone. Memory that is kept for a graph would otherwise change the addresses
  /// for which the graph is made.
  static Block fresh(int64_t bytes, Device device) { return {bytes, device, /*is_fresh=*/true}; }
  Block(Block&& other) noexcept { swap(other); }
  Block& operator=(Block&& other) noexcept {
    swap(other);
    return *this;
  }
  ~Block();

  void* data() const { return data_; }
  int64_t bytes() const { return bytes_; }

 private:
  Block(int64_t bytes, Device device, bool is_fresh);
  void swap(Block& other) noexcept;

  void* data_ = nullptr;
  int64_t bytes_ = 0;
  Device device_ = kCPU;
};

}  // namespace astern::memory
