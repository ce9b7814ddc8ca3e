// Checks each load and store of a kernel. Kernels are compiled with GCC's address and alignment sanitizers, and these
// functions take the place of their run-time library. The linker adds "__wrap_" to the names, which keeps them apart
// from those of a real sanitizer in the same process.
#include <cstring>

#include "test/cuda/emulator/heap.h"
#include "test/cuda/emulator/kernel.h"

namespace emulator {
namespace {

enum class Access { kRead, kWrite };

[[gnu::noinline]] void open_or_report(Access access, uintptr_t address, size_t bytes) {
  if (bytes == 0) return;
  const Kernel& kernel = *running.kernel;
  std::string fault = heap::fault_in(running.device, address, bytes);
  if (fault.empty()) return heap::open(running.device, address, bytes);
  if (running.arguments.contains(address, 1)) fault = "is in the kernel's parameter, or runs past its end";
  for (const Span& variable : kernel.shared) {
    if (address - variable.start + kMostSharedBytes < 2 * kMostSharedBytes)
      fault = "is outside every __shared__ variable";
  }
  kernel_fault("%s %zu bytes at %p, which %s", access == Access::kRead ? "reads" : "writes", bytes,
               reinterpret_cast<void*>(address), fault.c_str());
}

[[gnu::always_inline]] inline void check(Access access, uintptr_t address, size_t bytes) {
  if (access == Access::kRead && running.arguments.contains(address, bytes)) return;
  if (access == Access::kRead && address - reinterpret_cast<uintptr_t>(&emulator_place) < sizeof(Place)) return;
  if (running.stack.contains(address, bytes) || heap::is_open(address, bytes)) return;
  for (const Span& variable : running.kernel->shared) {
    if (variable.contains(address, bytes)) return;
  }
  if (access == Access::kRead && running.kernel->constants.contains(address, bytes)) return;
  open_or_report(access, address, bytes);
}

// How GCC's alignment sanitizer describes an access.
struct Site {
  const char* file;
  uint32_t line, column;
  const void* type;
  unsigned char alignment_bits;
};

}  // namespace

extern "C" {

#define DEFINE_CHECKS(bytes)                                                                            \
  void __wrap___asan_load##bytes##_noabort(uintptr_t address) { check(Access::kRead, address, bytes); } \
  void __wrap___asan_store##bytes##_noabort(uintptr_t address) { check(Access::kWrite, address, bytes); }
DEFINE_CHECKS(1)
DEFINE_CHECKS(2)
DEFINE_CHECKS(4)
DEFINE_CHECKS(8)
DEFINE_CHECKS(16)
#undef DEFINE_CHECKS

void __wrap___asan_loadN_noabort(uintptr_t address, size_t bytes) { check(Access::kRead, address, bytes); }
void __wrap___asan_storeN_noabort(uintptr_t address, size_t bytes) { check(Access::kWrite, address, bytes); }
void __wrap___asan_handle_no_return() {}

void* __wrap_memcpy(void* to, const void* from, size_t bytes) {
  check(Access::kRead, reinterpret_cast<uintptr_t>(from), bytes);
  check(Access::kWrite, reinterpret_cast<uintptr_t>(to), bytes);
  return std::memmove(to, from, bytes);
}

void* __wrap_memset(void* to, int value, size_t bytes) {
  check(Access::kWrite, reinterpret_cast<uintptr_t>(to), bytes);
  return std::memset(to, value, bytes);
}

void __wrap___ubsan_handle_type_mismatch_v1_abort(const Site* site, void* address) {
  kernel_fault("makes a misaligned access in line %u: %p is not a multiple of %d", site->line, address,
               1 << site->alignment_bits);
}

void emulator_trap() { kernel_fault("calls __trap"); }

}  // extern "C"
}  // namespace emulator
