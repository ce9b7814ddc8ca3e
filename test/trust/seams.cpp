#include "test/trust/seams.h"

#include <sys/types.h>

#include <atomic>
#include <cerrno>

#include "core/allocator.h"
#include "core/check.h"
#include "kernels/cpu/compile.h"
#include "kernels/cpu/image.h"

namespace astern::test {
namespace {

Seam chosen = Seam::kAllocation;
std::atomic<int64_t> countdown = -1;  // Negative once it is over.

bool is_due(Seam seam) { return seam == chosen && countdown-- == 0; }

bool is_disk_full() {
  if (!is_due(Seam::kDiskWrite)) return false;
  errno = ENOSPC;
  return true;
}

}  // namespace

void fail_after(Seam seam, int64_t calls) {
  chosen = seam;
  countdown = calls;
}

bool stop_failing() { return countdown.exchange(-1) < 0; }

// Declares the library's function, and begins the one that takes its place.
#define WRAP(Result, name, symbol, ...)                     \
  Result real_##name(__VA_ARGS__) asm("__real_" symbol);    \
  Result wrapped_##name(__VA_ARGS__) asm("__wrap_" symbol); \
  Result wrapped_##name(__VA_ARGS__)

WRAP(void, block, "_ZN6astern6memory5BlockC1ElNS_6DeviceEb", memory::Block* self, int64_t bytes, Device device,
     bool is_fresh) {
  if (bytes > 0 && is_due(Seam::kAllocation)) fail("out of memory, on purpose");
  real_block(self, bytes, device, is_fresh);
}

WRAP(std::optional<std::string>, compile, "_ZN6astern7kernels3cpu7compileB5cxx11ERKNS1_2ir7ListingENS1_6TargetE",
     const kernels::cpu::ir::Listing& listing, kernels::cpu::Target target) {
  if (is_due(Seam::kCodeGeneration)) fail("cannot generate code, on purpose");
  return real_compile(listing, target);
}

WRAP(void, link, "_ZN6astern7kernels3cpu5ImageC1ESt17basic_string_viewIcSt11char_traitsIcEE", kernels::cpu::Image* self,
     std::string_view object) {
  if (is_due(Seam::kCodeGeneration)) fail("cannot link code, on purpose");
  real_link(self, object);
}

WRAP(int, fsync, "fsync", int file) { return is_disk_full() ? -1 : real_fsync(file); }

WRAP(int, mkdir, "mkdir", const char* path, mode_t mode) { return is_disk_full() ? -1 : real_mkdir(path, mode); }

WRAP(int, renameat, "renameat", int folder, const char* name, int new_folder, const char* new_name) {
  return is_disk_full() ? -1 : real_renameat(folder, name, new_folder, new_name);
}

// Half goes through first, as on a disk that fills up.
WRAP(ssize_t, write, "write", int file, const void* bytes, size_t count) {
  if (!is_due(Seam::kDiskWrite)) return real_write(file, bytes, count);
  real_write(file, bytes, count / 2);
  errno = ENOSPC;
  return -1;
}

}  // namespace astern::test
