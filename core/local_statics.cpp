// The first thread to reach a local static initialises it under a lock of the C++ runtime's. A child that was forked
// meanwhile would wait for that lock for ever. So the linker sends the library's calls of the runtime here (see
// `--wrap` in meson.build), and `fork` is blocked for the length of each initialisation.
#include <cxxabi.h>

#include "core/fork.h"

using __cxxabiv1::__guard;

extern "C" {

int __real___cxa_guard_acquire(__guard* guard);
void __real___cxa_guard_release(__guard* guard);
void __real___cxa_guard_abort(__guard* guard);

// Returns whether the caller must initialise the static, and then call one of the other two.
int __wrap___cxa_guard_acquire(__guard* guard) {
  astern::block_fork();
  const int must_initialise = __real___cxa_guard_acquire(guard);
  if (must_initialise == 0) astern::unblock_fork();
  return must_initialise;
}

void __wrap___cxa_guard_release(__guard* guard) {
  __real___cxa_guard_release(guard);
  astern::unblock_fork();
}

void __wrap___cxa_guard_abort(__guard* guard) {
  __real___cxa_guard_abort(guard);
  astern::unblock_fork();
}
}
