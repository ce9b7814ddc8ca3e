// A cache in front of `malloc`, with a list of freed blocks for each size class. The last block that was freed is the
// next to be used, while it is still in the processor's cache.
#pragma once

#include <array>
#include <cstdint>

#include "core/size_class.h"

namespace astern::memory {

/// Not thread-safe. Its members mean what those of `SegmentHeap` do.
class FreeLists {
 public:
  static constexpr int64_t kMostBytes = int64_t{128} << 10;  // The largest block. `malloc` itself maps larger ones.

  void* reuse(int64_t bytes) {
    List& list = lists_[size_class(bytes).index];
    if (list.first == nullptr) return nullptr;
    live_bytes_ += list.block_bytes;
    return pop(list);
  }
  void* allocate(int64_t bytes);
  int64_t give_back(void* data, int64_t bytes, int64_t most_cached);

  void release_all();
  void mark_idle();
  int64_t idle_bytes() const;
  void release_idle();

  int64_t cached_bytes() const { return cached_bytes_; }

 private:
  struct FreeBlock {
    FreeBlock* next;
  };
  struct List {
    FreeBlock* first = nullptr;
    int64_t block_bytes = 0;
    int64_t length = 0;
    int64_t num_idle = 0;  // The least that `length` has been since `mark_idle`.
  };

  void* pop(List& list) {
    FreeBlock* block = list.first;
    list.first = block->next;
    if (--list.length < list.num_idle) list.num_idle = list.length;
    cached_bytes_ -= list.block_bytes;
    return block;
  }
  void trim();

  std::array<List, size_class(kMostBytes).index + 1> lists_;
  int64_t live_bytes_ = 0, cached_bytes_ = 0;
  int64_t peak_bytes_ = 0;
  int64_t untrimmed_bytes_ = 0;  // Bytes that were given to `free`, and may still be resident.
};

}  // namespace astern::memory
