#pragma once

#include <mutex>
#include <thread>
#include <vector>

#include "astern/core/error.h"
#include "core/cuda/driver.h"
#include "core/fork.h"
#include "core/gpu_pool.h"

namespace astern::kernels::cuda {

/// The handles of cuBLAS or of cuDNN. Each thread has its own for each GPU. A lock around each call would not do: a
/// handle may own streams, which stay in a capture until that ends. They are slow to make and to destroy, so a thread
/// that ends leaves them to the next.
template <class Handle>
class Handles {
 public:
  /// `create` is called, if there is none to spare, with `gpu` current.
  static Handle of_this_thread(const astern::cuda::Gpu& gpu, FunctionRef<Handle()> create) {
    Handles& all = instance();
    if (const Handle found = all.find(gpu, std::this_thread::get_id())) return found;
    thread_local const Leaver leaver;
    if (const Handle found = all.find(gpu, kNobody)) return found;
    const astern::cuda::OnGpu on(gpu);
    Handle created = nullptr;
    try {
      created = create();
    } catch (const Error&) {  // A full GPU shows here under several statuses.
      memory::empty_gpu_caches();
      created = create();
    }
    const std::lock_guard lock(all.mutex_);
    all.entries_.push_back({&gpu, std::this_thread::get_id(), created});
    return created;
  }

 private:
  static inline const std::thread::id kNobody{};

  struct Entry {
    const astern::cuda::Gpu* gpu;
    std::thread::id owner;
    Handle handle;
  };

  struct Leaver {
    ~Leaver() {
      const std::lock_guard lock(instance().mutex_);
      for (Entry& entry : instance().entries_) {
        if (entry.owner == std::this_thread::get_id()) entry.owner = kNobody;
      }
    }
  };

  Handles() { hold_across_fork(mutex_); }

  static Handles& instance() {
    static Handles& all = *new Handles;
    return all;
  }

  // Null, or one that is now this thread's.
  Handle find(const astern::cuda::Gpu& gpu, std::thread::id owner) {
    const std::lock_guard lock(mutex_);
    for (Entry& entry : entries_) {
      if (entry.gpu != &gpu || entry.owner != owner) continue;
      entry.owner = std::this_thread::get_id();
      return entry.handle;
    }
    return nullptr;
  }

  std::mutex mutex_;
  std::vector<Entry> entries_;
};

}  // namespace astern::kernels::cuda
