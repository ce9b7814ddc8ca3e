#pragma once

#include <pthread.h>

#include <utility>

namespace astern {

/// A key whose values go to `destroy` as their threads end.
pthread_key_t make_thread_key(void (*destroy)(void*));

/// This thread's one `T`, made on first use. Use it in place of a `thread_local` that has a destructor, which would be
/// gone by the time that the user's own thread-locals and statics are destroyed. This outlasts the former, and the
/// thread that calls `exit` keeps it to the end.
template <class T>
T& per_thread() {
  thread_local T* object = nullptr;
  if (object == nullptr) [[unlikely]] {
    static const pthread_key_t key = make_thread_key([](void* /*same*/) { delete std::exchange(object, nullptr); });
    object = new T();
    pthread_setspecific(key, object);
  }
  return *object;
}

}  // namespace astern
