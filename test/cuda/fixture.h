#pragma once

#include <dlfcn.h>

#include <optional>

#include "test/cuda/emulator/controls.h"
#include "test/support/autograd.h"

namespace astern::test {

inline constexpr Device kGpu{kCUDA, 0};

/// The emulator's function of that name, or null on a real card.
template <class Function>
Function* emulators(const char* name) {
  REQUIRE(cuda::is_available());
  void* driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  return reinterpret_cast<Function*>(dlsym(driver, name));
}

/// Counts some of the driver's work from now on, where the driver can tell.
class DriverCount {
 public:
  explicit DriverCount(const char* what) : what_(what), start_(count_ ? count_(what) : 0) {}

  bool is_within(int64_t least, int64_t most) const {
    if (count_ == nullptr) return true;
    const int64_t count = count_(what_) - start_;
    UNSCOPED_INFO(count << " " << what_);
    return count >= least && count <= most;
  }
  bool is(int64_t count) const { return is_within(count, count); }

 private:
  decltype(emulator_count)* count_ = emulators<decltype(emulator_count)>("emulator_count");
  const char* what_;
  int64_t start_;
};

}  // namespace astern::test
