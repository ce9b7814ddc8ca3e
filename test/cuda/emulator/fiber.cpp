#include "test/cuda/emulator/fiber.h"

#include <sys/mman.h>

#include "test/cuda/emulator/stand_in.h"

namespace emulator {
namespace {

// A thread may have 512 KiB of local memory, and the emulator needs some.
constexpr size_t kStackBytes = 640 << 10;
constexpr size_t kGuardBytes = 64 << 10;

Span new_stack() {
  void* start = mmap(nullptr, kGuardBytes + kStackBytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (start == MAP_FAILED || mprotect(start, kGuardBytes, PROT_NONE) != 0) misuse("cannot map a stack for a fiber");
  // Stacks whose tops were all aligned alike would compete for the same few sets of the processor's cache.
  static size_t count = 0;
  return {reinterpret_cast<uintptr_t>(start) + kGuardBytes, kStackBytes - count++ * 320 % 16384};
}

}  // namespace

#ifdef __x86_64__

// swapcontext makes a system call for the signal mask. This saves only the registers that a call must preserve.
extern "C" [[gnu::visibility("hidden")]] void emulator_switch_stacks(void** from, void* to);
asm(R"(
  .pushsection .text
  .type emulator_switch_stacks, @function
emulator_switch_stacks:
  .irp saved, rbp, rbx, r12, r13, r14, r15
  push %\saved
  .endr
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  .irp saved, r15, r14, r13, r12, rbx, rbp
  pop %\saved
  .endr
  ret
  .size emulator_switch_stacks, . - emulator_switch_stacks
  .popsection
)");

Fiber::Fiber(void (*entry)()) : stack_(new_stack()) {
  // From the top: a null return address for `entry`, then `entry` for the switch to return to, then six registers.
  auto** end = reinterpret_cast<void**>(stack_.start + stack_.bytes);
  end[-2] = reinterpret_cast<void*>(entry);
  top_ = end - 8;
}

void Fiber::switch_to(Fiber& next) { emulator_switch_stacks(&top_, next.top_); }

#else

Fiber::Fiber(void (*entry)()) : stack_(new_stack()) {
  getcontext(&context_);
  context_.uc_stack.ss_sp = reinterpret_cast<void*>(stack_.start);
  context_.uc_stack.ss_size = stack_.bytes;
  context_.uc_link = nullptr;
  makecontext(&context_, entry, 0);
}

void Fiber::switch_to(Fiber& next) { swapcontext(&context_, &next.context_); }

#endif

}  // namespace emulator
