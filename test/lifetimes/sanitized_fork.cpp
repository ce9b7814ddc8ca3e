// The allocator of GCC 12's AddressSanitizer does not prepare for `fork`, so a child hangs on any of its locks that
// another thread held. Under that sanitizer, this stops the other threads at their next allocation for the moment of
// the fork. They are still anywhere in the library.
#ifdef __SANITIZE_ADDRESS__

#include <pthread.h>
#include <unistd.h>

#include <atomic>

extern "C" int __sanitizer_install_malloc_and_free_hooks(void (*)(const volatile void*, size_t),
                                                         void (*)(const volatile void*));

namespace {

std::atomic<pthread_t> forking_thread = 0;

// Not for ever, since the thread may hold a lock of the C library's that `fork` needs.
void wait_for_fork() {
  for (int i = 0; i < 500 && forking_thread != 0 && forking_thread != pthread_self(); ++i) usleep(1000);
}

void stop_the_others() {
  forking_thread = pthread_self();
  usleep(50'000);
}

void resume() { forking_thread = 0; }

void install() {
  __sanitizer_install_malloc_and_free_hooks([](const volatile void*, size_t) { wait_for_fork(); },
                                            [](const volatile void*) { wait_for_fork(); });
  pthread_atfork(stop_the_others, resume, resume);
}

// Before any library is initialised, so that these handlers run last.
[[gnu::section(".preinit_array"), gnu::used]] void (*const kInstall)() = install;

}  // namespace

#endif
