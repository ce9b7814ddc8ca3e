#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "engine/tensor_impl.h"

namespace astern::tracing {

/// Keeps other threads from the `.grad`s that a dataflow reads and writes itself.
class GradLocks {
 public:
  /// No tensor is listed twice.
  explicit GradLocks(std::vector<engine::TensorImpl*> owners) : owners_(std::move(owners)) {
    std::ranges::sort(owners_);
    for (engine::TensorImpl* owner : owners_) owner->grad_lock.lock();
  }
  GradLocks(const GradLocks&) = delete;
  GradLocks& operator=(const GradLocks&) = delete;
  ~GradLocks() { unlock(); }

  void unlock() {
    for (engine::TensorImpl* owner : std::exchange(owners_, {})) owner->grad_lock.unlock();
  }

 private:
  std::vector<engine::TensorImpl*> owners_;
};

}  // namespace astern::tracing
