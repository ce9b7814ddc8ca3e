#pragma once

#include <dlfcn.h>

namespace astern::kernels::cpu {

/// Holds this thread's OpenMP setting at one while it lives, so that oneDNN starts no threads beside TBB's.
class OneOpenMpThread {
 public:
  OneOpenMpThread() : previous_(runtime().get ? runtime().get() : 1) {
    if (previous_ != 1) runtime().set(1);
  }
  OneOpenMpThread(const OneOpenMpThread&) = delete;
  ~OneOpenMpThread() {
    if (previous_ != 1) runtime().set(previous_);
  }

 private:
  /// The functions are found by name, because they must be those of the runtime that oneDNN was linked with, if any,
  /// and not this compiler's.
  struct Runtime {
    int (*get)() = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "omp_get_max_threads"));
    void (*set)(int) = reinterpret_cast<void (*)(int)>(dlsym(RTLD_DEFAULT, "omp_set_num_threads"));
  };
  static const Runtime& runtime() {
    static const Runtime instance;
    return instance;
  }

  int previous_;
};

}  // namespace astern::kernels::cpu
