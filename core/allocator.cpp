#include "core/allocator.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <mutex>
#include <utility>

#include "astern/core/memory.h"
#include "core/check.h"
#include "core/fork.h"
#include "core/gpu_pool.h"
#include "core/limits.h"

namespace astern::memory {
namespace {

constexpr int kClassesPerDoubling = 8;  // So a block wastes at most an eighth of itself.
constexpr int64_t kCacheFloor = int64_t{64} << 20;

struct SizeClass {
  int index;
  int64_t bytes;
};

SizeClass size_class(int64_t bytes) {
  constexpr auto kLinearRange = static_cast<uint64_t>(kAlignment * kClassesPerDoubling);
  const auto last = static_cast<uint64_t>(bytes - 1);
  const auto doublings = static_cast<int>(std::bit_width(last / kLinearRange / 2));
  const int64_t step = kAlignment << doublings;
  const int64_t steps = (bytes - 1) / step;
  return {doublings * kClassesPerDoubling + static_cast<int>(steps), (steps + 1) * step};
}

// Scalars have a class of their own there. A loop often keeps one from each step, such as the loss, and that would keep
// moving all else in its class to new addresses, which no CUDA graph can follow.
int64_t bytes_on_gpu(int64_t bytes) { return bytes <= 8 ? 8 : size_class(bytes).bytes; }

class Pool {
 public:
  Pool() { hold_across_fork(mutex_); }

  void* take(int64_t bytes) {
    const SizeClass size = size_class(bytes);
    const std::lock_guard lock(mutex_);
    void* data = reuse(size);
    if (data == nullptr) data = obtain(size.bytes);
    count(bytes);
    most_live_ = std::max(most_live_, stats_.live_bytes);
    return data;
  }

  void give_back(void* data, int64_t bytes) {
    const SizeClass size = size_class(bytes);
    const std::lock_guard lock(mutex_);
    free_[size.index] = new (data) FreeBlock{free_[size.index]};
    cached_bytes_ += size.bytes;
#ifdef __SANITIZE_ADDRESS__
    empty_cache();  // So that it sees a use after this.
#endif
    count(-bytes);
  }

  // Negative for a block that comes back.
  void count_elsewhere(int64_t bytes) {
    const std::lock_guard lock(mutex_);
    count(bytes);
  }

  Stats stats() {
    const std::lock_guard lock(mutex_);
    return stats_;
  }

  void reset_peak() {
    const std::lock_guard lock(mutex_);
    stats_.peak_bytes = stats_.live_bytes;
  }

 private:
  struct FreeBlock {
    FreeBlock* next;
  };

  void count(int64_t bytes) {
    stats_.allocations += bytes > 0 ? 1 : 0;
    stats_.live_bytes += bytes;
    stats_.peak_bytes = std::max(stats_.peak_bytes, stats_.live_bytes);
  }

  void* reuse(SizeClass size) {
    FreeBlock* block = free_[size.index];
    if (block == nullptr) return nullptr;
    free_[size.index] = block->next;
    cached_bytes_ -= size.bytes;
    return block;
  }

  void* obtain(int64_t bytes) {
    // Changing shapes leave blocks of sizes that nobody asks for again.
    if (cached_bytes_ > std::max(kCacheFloor, 2 * most_live_)) empty_cache();
    if (void* data = std::aligned_alloc(kAlignment, bytes)) return data;
    empty_cache();
    if (void* data = std::aligned_alloc(kAlignment, bytes)) return data;
    throw OutOfMemory(
        fmt::format("out of memory: cannot allocate {} bytes, with {} in use by tensors", bytes, stats_.live_bytes));
  }

  void empty_cache() {
    for (FreeBlock*& list : free_) {
      while (list != nullptr) std::free(std::exchange(list, list->next));
    }
    cached_bytes_ = 0;
  }

  std::mutex mutex_;
  std::array<FreeBlock*, size_t{64} * kClassesPerDoubling> free_{};
  int64_t cached_bytes_ = 0;
  int64_t most_live_ = 0;
  Stats stats_;
};

// Never destroyed, since static tensors may outlive any other static.
Pool& pool() {
  static Pool& instance = *new Pool;
  return instance;
}

}  // namespace

Block::Block(int64_t bytes, Device device, bool is_fresh) : bytes_(bytes), device_(device) {
  if (bytes > kMostBytes) fail("out of memory: {} bytes are too many for a tensor; the limit is {}", bytes, kMostBytes);
  if (bytes == 0) return;
  if (device.is_cpu()) {
    data_ = pool().take(bytes);
  } else {
    data_ = take_from_gpu(device, bytes_on_gpu(bytes), is_fresh);
    pool().count_elsewhere(bytes);
  }
}

Block::~Block() {
  if (data_ == nullptr) return;
  if (device_.is_cpu()) {
    pool().give_back(data_, bytes_);
  } else {
    give_back_to_gpu(device_, data_, bytes_on_gpu(bytes_));
    pool().count_elsewhere(-bytes_);
  }
}

void Block::swap(Block& other) noexcept {
  std::swap(data_, other.data_);
  std::swap(bytes_, other.bytes_);
  std::swap(device_, other.device_);
}

Stats stats() { return pool().stats(); }
void reset_peak() { pool().reset_peak(); }

}  // namespace astern::memory
