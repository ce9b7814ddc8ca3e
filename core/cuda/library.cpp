#include "core/cuda/library.h"

#include <cuda.h>
#include <dlfcn.h>

#include <atomic>
#include <cstdlib>

#include "core/check.h"
#include "core/cuda/config.h"

namespace astern::cuda {
namespace {

constexpr int kCudnnMajor = 9;

std::atomic<bool> is_nvrtc_down = false;

void* load(const std::string& file) { return dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL); }

}  // namespace

Library::Library(const char* title, const char* name, int major)
    : SharedLibrary(
          title,
          {fmt::format("lib{}.so.{}", name, major), fmt::format(ASTERN_CUDA_LIBRARIES "/lib{}.so.{}", name, major)},
          "; install it, or add its folder to LD_LIBRARY_PATH") {}

const Library& nvrtc_library() {
  static const Library& instance = *[] {
    // NVRTC opens its builtins library by the bare file name, and so finds the toolkit's copy only if that is loaded
    // already.
    const std::string builtins =
        fmt::format("libnvrtc-builtins.so.{}.{}", CUDA_VERSION / 1000, CUDA_VERSION % 1000 / 10);
    if (load(builtins) == nullptr) load(ASTERN_CUDA_LIBRARIES "/" + builtins);
    const auto* library = new Library("NVRTC", "nvrtc", CUDA_VERSION / 1000);
    watch_nvrtc();
    return library;
  }();
  return instance;
}

bool has_nvrtc_shut_down() { return is_nvrtc_down; }

// Exit handlers run in reverse order, so this handler runs before all those that NVRTC has registered so far.
void watch_nvrtc() {
  std::atexit([] { is_nvrtc_down = true; });
}

const Library& cudnn_library() {
  static const Library& instance = *new Library("cuDNN", "cudnn", kCudnnMajor);
  return instance;
}

}  // namespace astern::cuda
