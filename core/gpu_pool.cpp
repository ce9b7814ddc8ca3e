#include "core/gpu_pool.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <vector>

#include "core/check.h"
#include "core/fork.h"
#include "core/gpu.h"

namespace astern::memory {
namespace {

// A block is reused with no wait, since all work on a GPU is in one stream.
class GpuPool {
 public:
  void* take(Device device, int64_t bytes, bool is_fresh) {
    Shelf& shelf = shelves_[bytes];
    void* data = is_fresh || shelf.free.empty() ? obtain(device, bytes, shelf) : reuse(shelf);
    in_use_ += bytes;
    return data;
  }

  void give_back(void* data, int64_t bytes) noexcept {
    std::vector<void*>& free = shelves_.find(bytes)->second.free;
    free.push_back(data);
    std::ranges::push_heap(free);
    in_use_ -= bytes;
  }

  void empty(Device device) {
    for (auto& [bytes, shelf] : shelves_) {
      for (; !shelf.free.empty(); --shelf.count) gpu::release(device, reuse(shelf));
    }
  }

 private:
  struct Shelf {
    // A heap by address. What a request gets then depends only on which blocks are free, and not on the order in which
    // they came back, so a training loop soon repeats its addresses, as a CUDA graph needs.
    std::vector<void*> free;
    size_t count = 0;  // With those in use. `free` has room for all.
  };

  static void* reuse(Shelf& shelf) {
    std::ranges::pop_heap(shelf.free);
    void* data = shelf.free.back();
    shelf.free.pop_back();
    return data;
  }

  void* obtain(Device device, int64_t bytes, Shelf& shelf) {
    if (shelf.free.capacity() == shelf.count) shelf.free.reserve(2 * shelf.count + 1);
    void* data = gpu::allocate(device, bytes);
    if (data == nullptr) {
      empty(device);
      data = gpu::allocate(device, bytes);
    }
    if (data == nullptr) {
      throw OutOfMemory(fmt::format("out of memory: cannot allocate {} bytes on {}, with {} in use by tensors", bytes,
                                    device, in_use_));
    }
    ++shelf.count;
    return data;
  }

  std::map<int64_t, Shelf> shelves_;
  int64_t in_use_ = 0;
};

struct Pools {
  Pools() { hold_across_fork(mutex); }

  std::mutex mutex;
  std::map<DeviceIndex, GpuPool> by_index;
};

// Never destroyed, since static tensors may outlive any other static.
Pools& pools() {
  static Pools& instance = *new Pools;
  return instance;
}

}  // namespace

void* take_from_gpu(Device device, int64_t bytes, bool is_fresh) {
  const std::lock_guard lock(pools().mutex);
  return pools().by_index[device.index()].take(device, bytes, is_fresh);
}

void give_back_to_gpu(Device device, void* data, int64_t bytes) noexcept {
  const std::lock_guard lock(pools().mutex);
  pools().by_index.find(device.index())->second.give_back(data, bytes);
}

void empty_gpu_caches() {
  const std::lock_guard lock(pools().mutex);
  for (auto& [index, pool] : pools().by_index) pool.empty(Device(kCUDA, index));
}

void with_room(FunctionRef<void()> call) try { call(); } catch (const OutOfMemory&) {
  empty_gpu_caches();
  call();
}

}  // namespace astern::memory
