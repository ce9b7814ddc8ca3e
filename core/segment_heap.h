// A best-fit allocator, which the pools of the CPU and of GPUs share.
//
// A segment is what one call to the system has allocated. It is divided into blocks, each of which is in use or free.
// A request gets the first of these that can be had:
//
// 1. A free block of exactly its size. Ties go to the lowest address, so the choice depends only on which blocks are
//    free, and not on the order in which they came back.
// 2. A new segment, if the heap would then hold little more than its peak use.
// 3. The front of the smallest free block that holds it, after neighbours have been merged.
// 4. A new segment.
//
// A steady loop soon needs only the first rule, and then repeats its addresses, as a CUDA graph needs. That is why
// blocks are not merged as soon as they are freed. A loop whose shapes keep changing uses the third rule, which lets
// the memory of one shape serve the next.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <utility>

namespace astern::memory {

/// Not thread-safe. Its destructor releases nothing.
class SegmentHeap {
 public:
  /// Where segments come from.
  struct System {
    int64_t (*block_bytes)(int64_t bytes);         // The size of the block for a request.
    std::function<void*(int64_t bytes)> allocate;  // Null if there is no room.
    std::function<void(void* data, int64_t bytes)> release;
    bool releases_parts;  // Whether `release` takes any block, or only a whole segment.
  };

  explicit SegmentHeap(System system) : system_(std::move(system)) {}

  /// Takes a free block by the rules above. Returns null if they call for a new segment.
  void* reuse(int64_t bytes);
  /// Takes any free block that is large enough, or returns null. It is a last resort, since a small block may then keep
  /// a huge segment from being released.
  void* reuse_any(int64_t bytes) { return carve(bytes, INT64_MAX); }
  /// Allocates a new segment, and returns it as one block. Returns null if the system has no room; `reuse` then skips
  /// the second rule, until something is released.
  void* allocate(int64_t bytes);
  /// Frees a block, for which `bytes` were requested. Releases it to the system if more than `most_cached` bytes would
  /// be free, and returns how many bytes were released.
  int64_t give_back(void* data, int64_t bytes, int64_t most_cached = INT64_MAX);

  /// Call this before allocating a segment for a request of `bytes`. It releases the free blocks if they hold much
  /// memory while the use of memory is rising to new peaks, as when a tensor keeps growing. A steady loop has no new
  /// peaks.
  void release_if_outgrown_by(int64_t bytes);
  /// Releases every free block that the system will take.
  void release_all();
  /// A block is idle if it has been free, and unchanged, since `mark_idle`.
  void mark_idle();
  int64_t idle_bytes() const;
  void release_idle();

  /// The bytes in use, as they were requested, without rounding.
  int64_t live_bytes() const { return live_bytes_; }
  /// The total size of the free blocks.
  int64_t cached_bytes() const { return cached_bytes_; }

 private:
  using Entry = std::pair<int64_t, char*>;  // A free block's size and address.
  using FreeSet = std::set<Entry>;

  struct Block {
    int64_t bytes;
    const char* segment;
    int64_t segment_bytes;
    FreeSet::node_type entry;  // A block in use keeps its node, so that giving it back allocates nothing.
    FreeSet* set = nullptr;    // The set that lists the block, or null if it is in use.
    bool is_idle = false;
  };
  using Blocks = std::map<char*, Block>;

  bool has_slack_for(int64_t bytes) const;
  const Entry* find_fit(const FreeSet& set, int64_t least, int64_t most, int64_t most_segment) const;
  void* carve(int64_t bytes, int64_t most_segment);
  void* hand_out(Blocks::iterator block, int64_t bytes);
  void merge_free_blocks();
  int64_t release(Blocks::iterator block);

  Blocks::iterator add_block(char* data, int64_t bytes, const char* segment, int64_t segment_bytes);
  void list(Blocks::iterator block, FreeSet& set);
  void unlist(Blocks::iterator block);

  System system_;
  Blocks blocks_;
  FreeSet merged_, unmerged_;  // The free blocks. No two in `merged_` are neighbours.
  int64_t live_bytes_ = 0, cached_bytes_ = 0;
  // The peak of `live_bytes_`. Releasing blocks lowers it to at most what the heap still holds.
  int64_t peak_bytes_ = 0;
  int64_t requests_since_peak_ = 0;
  bool is_system_full_ = false;
};

}  // namespace astern::memory
