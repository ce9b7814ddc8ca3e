#include "core/cuda/target.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nvrtc.h>

#include <algorithm>
#include <vector>

#include "core/check.h"
#include "core/cuda/library.h"

namespace astern::cuda {
namespace {

// The part of NVRTC that is needed before there is any kernel.
struct Targets {
  void check(nvrtcResult status, const char* call) const {
    if (status != NVRTC_SUCCESS) fail("NVRTC: {} failed with status {}", call, static_cast<int>(status));
  }

  const Library& library = nvrtc_library();
  ASTERN_IMPORT(nvrtcGetNumSupportedArchs);
  ASTERN_IMPORT(nvrtcGetSupportedArchs);
};

std::vector<int> supported_targets() {
  const Targets nvrtc;
  int count = 0;
  ASTERN_CALL(nvrtc, nvrtcGetNumSupportedArchs, &count);
  std::vector<int> supported(count);
  ASTERN_CALL(nvrtc, nvrtcGetSupportedArchs, supported.data());
  return supported;
}

}  // namespace

// Machine code runs on the later GPUs of its major version too.
int target_for(int architecture) {
  // NVRTC's own list is destroyed at exit, when a kernel may yet be loaded from the disk.
  static const auto& supported = *new std::vector<int>(supported_targets());
  int best = 0;
  for (const int target : supported) {
    if (target / 10 == architecture / 10 && target <= architecture) best = std::max(best, target);
  }
  if (best == 0) {
    fail("this NVRTC cannot compile for sm_{}; it knows {}. Build astern with a CUDA Toolkit that supports the GPU",
         architecture, fmt::format("{}", fmt::join(supported, ", ")));
  }
  return best;
}

}  // namespace astern::cuda
