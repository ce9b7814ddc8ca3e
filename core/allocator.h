// The caching allocator. A training step asks for the same sizes again and again, and blocks that went back to the
// system would cost a page fault for each page on their next use.
#pragma once

#include <cstdint>

namespace astern::memory {

inline constexpr int64_t kAlignment = 64;

/// Owns a piece of uninitialised memory, counted in `stats()`. Thread-safe.
class Block {
 public:
  Block() = default;
  /// Throws an `Error` if the system has no room even after the cache is emptied.
  explicit Block(int64_t bytes);
  Block(Block&& other) noexcept { swap(other); }
  Block& operator=(Block&& other) noexcept {
    swap(other);
    return *this;
  }
  ~Block();

  void* data() const { return data_; }

 private:
  void swap(Block& other) noexcept;

  void* data_ = nullptr;
  int64_t bytes_ = 0;
};

}  // namespace astern::memory
