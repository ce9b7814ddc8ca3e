// The back end of a build without CUDA, where no tensor is on a GPU.
#include "core/check.h"
#include "core/gpu.h"
#include "kernels/backend.h"

namespace astern::kernels {

Backend& gpu_backend(Device /*device*/) { fail("{}", gpu::unavailable_reason()); }

}  // namespace astern::kernels
