#include "core/free_lists.h"

#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <new>

#include "core/small_objects.h"

namespace astern::memory {
namespace {

constexpr int64_t kLeastTrimmedBytes = int64_t{8} << 20;

// A block serves only its own size class, so when shapes keep changing each class would grow to a peak of its own. Once
// the cache holds this many times the peak of live bytes, freed blocks go back to `malloc`, which can merge them.
constexpr int64_t kMostPeaksCached = 4;

}  // namespace

void* FreeLists::allocate(int64_t bytes) {
  const SizeClass size = size_class(bytes);
  void* data = std::aligned_alloc(kAlignment, size.bytes);
  if (data == nullptr) return nullptr;
  lists_[size.index].block_bytes = size.bytes;
  live_bytes_ += size.bytes;
  peak_bytes_ = std::max(peak_bytes_, live_bytes_);
  untrimmed_bytes_ = std::max<int64_t>(0, untrimmed_bytes_ - size.bytes);
  return data;
}

int64_t FreeLists::give_back(void* data, int64_t bytes, int64_t most_cached) {
  List& list = lists_[size_class(bytes).index];
  live_bytes_ -= list.block_bytes;
  if (cached_bytes_ < std::min(most_cached, kLeastTrimmedBytes + kMostPeaksCached * peak_bytes_)) {
    list.first = new (data) FreeBlock{list.first};
    ++list.length;
    cached_bytes_ += list.block_bytes;
    return 0;
  }
  std::free(data);
  untrimmed_bytes_ += list.block_bytes;
  // `malloc_trim` walks the whole of malloc's heap, so a long run of frees calls it only each time that the live bytes
  // halve.
  if (untrimmed_bytes_ > std::max(kLeastTrimmedBytes, live_bytes_)) trim();
  return list.block_bytes;
}

void FreeLists::release_all() {
  mark_idle();
  release_idle();
  peak_bytes_ = live_bytes_;
}

void FreeLists::mark_idle() {
  for (List& list : lists_) list.num_idle = list.length;
}

// However small a block is, it may be all that keeps its page resident.
int64_t FreeLists::idle_bytes() const {
  const int64_t page = getpagesize();
  int64_t total = 0;
  for (const List& list : lists_) total += list.num_idle * std::max(list.block_bytes, page);
  return total;
}

void FreeLists::release_idle() {
  for (List& list : lists_) {
    for (int64_t left = list.num_idle; left > 0; --left) std::free(pop(list));
  }
  trim();
}

// `free` alone gives the system only what lies at the end of the heap. Each spare handle may be all that keeps a page.
void FreeLists::trim() {
  release_small_objects();
  malloc_trim(0);
  untrimmed_bytes_ = 0;
}

}  // namespace astern::memory
