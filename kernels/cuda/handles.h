#pragma once

#include <pthread.h>

#include <mutex>
#include <thread>
#include <vector>

#include "core/check.h"
#include "core/cuda/driver.h"
#include "core/cuda/low_memory.h"
#include "core/fork.h"
#include "core/per_thread.h"

namespace astern::kernels::cuda {

/// The handles of cuBLAS or of cuDNN. Each thread has its own for each GPU. Sharing one, with a lock around each call,
/// would not do: a handle may own streams, which stay in a graph capture until that ends. Handles are slow to make and
/// to destroy, so those of a thread that ends are kept for another thread.
template <class Handle>
class Handles {
 public:
  /// Returns this thread's handle for `gpu`. If it has none and there is none to spare, `create` is called with `gpu`
  /// current.
  static Handle of_this_thread(const astern::cuda::Gpu& gpu, FunctionRef<Handle()> create) {
    Handles& all = instance();
    if (const Handle found = all.find(gpu, std::this_thread::get_id())) return found;
    pthread_setspecific(all.thread_exit_, &all);
    if (const Handle found = all.find(gpu, kNobody)) return found;
    const astern::cuda::OnGpu on(gpu);
    const Handle created = astern::cuda::retry_with_empty_cache<Error>(create);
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

  Handles() = default;

  static Handles& instance() {
    static Handles& all = *new Handles;
    return all;
  }

  // Finds a handle of `owner`'s for `gpu`, and makes it this thread's. Returns null if there is none.
  Handle find(const astern::cuda::Gpu& gpu, std::thread::id owner) {
    const std::lock_guard lock(mutex_);
    for (Entry& entry : entries_) {
      if (entry.gpu != &gpu || entry.owner != owner) continue;
      entry.owner = std::this_thread::get_id();
      return entry.handle;
    }
    return nullptr;
  }

  void leave() {
    const std::lock_guard lock(mutex_);
    for (Entry& entry : entries_) {
      if (entry.owner == std::this_thread::get_id()) entry.owner = kNobody;
    }
  }

  // A key's destructor runs after those of all the thread's `thread_local`s, which may still need a handle.
  pthread_key_t thread_exit_ = make_thread_key([](void* all) { static_cast<Handles*>(all)->leave(); });
  ProcessMutex mutex_;
  std::vector<Entry> entries_;
};

}  // namespace astern::kernels::cuda
