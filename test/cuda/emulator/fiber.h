// Stacks that take turns on one thread of the host.
#pragma once

#include <ucontext.h>

#include "test/cuda/emulator/kernel.h"

namespace emulator {

class Fiber {
 public:
  /// Stands for the stack of whoever switches away from it.
  Fiber() = default;
  /// `entry` starts at the first switch to this fiber, and must not return. The stack is never freed.
  explicit Fiber(void (*entry)());
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;

  /// This fiber must be the running one. The call returns when another switches back to it.
  void switch_to(Fiber& next);

  Span stack() const { return stack_; }

 private:
  Span stack_;
#ifdef __x86_64__
  void* top_ = nullptr;
#else
  ucontext_t context_;
#endif
};

}  // namespace emulator
