#pragma once

#include <pthread.h>

#include <utility>

namespace astern {

/// A key whose values go to `destroy` as their threads end.
pthread_key_t make_thread_key(void (*destroy)(void*));

/// Returns this thread's one `T`, which is made on first use. Use it in place of a `thread_local` that has a
/// destructor, since that could be destroyed before the user's own thread-locals and statics, which may still run ops.
/// This object outlives the thread's thread-locals, and is never destroyed on the thread that calls `exit`.
template <class T>
[[gnu::always_inline]] inline T& per_thread() {
  thread_local T* object = nullptr;
  const auto make = []() __attribute__((noinline, cold)) {
    static const pthread_key_t key = make_thread_key([](void* /*same*/) { delete std::exchange(object, nullptr); });
    object = new T();
    pthread_setspecific(key, object);
  };
  if (object == nullptr) [[unlikely]]
    make();
  return *object;
}

}  // namespace astern
