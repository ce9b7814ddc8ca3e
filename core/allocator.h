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
  /// `device` must be resolved (see core/gpu.h). Throws an `Error` if it has no room even after the cache is emptied.
  explicit Block(int64_t bytes, Device device = kCPU) : Block(bytes, device, /*is_fresh=*/false) {}
  /// Allocates new memory on a GPU, rather than take a cached block. It is for memory that a CUDA graph keeps: taking
  /// that from the cache would change the addresses that later tensors get, and the graph is valid only for those
  /// addresses.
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
