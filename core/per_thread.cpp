#include "core/per_thread.h"

#include <system_error>

#include "core/check.h"

pthread_key_t astern::make_thread_key(void (*destroy)(void*)) {
  pthread_key_t key{};
  if (const int status = pthread_key_create(&key, destroy); status != 0) {
    fail("cannot keep state for each thread: {}", std::generic_category().message(status));
  }
  return key;
}
