#include "kernels/cuda/nvrtc.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nvrtc.h>

#include <array>
#include <atomic>
#include <vector>

#include "core/build_id.h"
#include "core/check.h"
#include "core/cuda/library.h"
#include "core/cuda/target.h"
#include "core/log.h"

namespace astern::kernels::cuda {
namespace {

using astern::cuda::target_for;

// There is no implicit FMA, since a value that two kernels compute must come out the same in both. Division and square
// roots are exact by default.
constexpr std::array kOptions{"--std=c++17", "--fmad=false"};

struct Nvrtc {
  void check(nvrtcResult status, const char* call) const {
    if (status != NVRTC_SUCCESS) fail("NVRTC: {} failed with {}", call, nvrtcGetErrorString(status));
  }

  const astern::cuda::Library& library = astern::cuda::nvrtc_library();
  ASTERN_IMPORT(nvrtcCompileProgram);
  ASTERN_IMPORT(nvrtcCreateProgram);
  ASTERN_IMPORT(nvrtcDestroyProgram);
  ASTERN_IMPORT(nvrtcGetCUBIN);
  ASTERN_IMPORT(nvrtcGetCUBINSize);
  ASTERN_IMPORT(nvrtcGetErrorString);
  ASTERN_IMPORT(nvrtcGetProgramLog);
  ASTERN_IMPORT(nvrtcGetProgramLogSize);
  ASTERN_IMPORT(nvrtcVersion);
};

const Nvrtc& nvrtc() {
  static const Nvrtc& instance = *new Nvrtc;
  return instance;
}

class NvrtcProgram {
 public:
  explicit NvrtcProgram(const std::string& source) {
    ASTERN_CALL(nvrtc(), nvrtcCreateProgram, &program_, source.c_str(), "kernel.cu", 0, nullptr, nullptr);
  }
  NvrtcProgram(const NvrtcProgram&) = delete;
  NvrtcProgram& operator=(const NvrtcProgram&) = delete;
  ~NvrtcProgram() {
    if (nvrtc().nvrtcDestroyProgram(&program_) != NVRTC_SUCCESS) {
      logging::warn(logging::Channel::kKernels, "NVRTC: nvrtcDestroyProgram failed");
    }
  }

  std::string run(int target) const {
    const std::string architecture = fmt::format("--gpu-architecture=sm_{}", target);
    std::vector<const char*> options(kOptions.begin(), kOptions.end());
    options.push_back(architecture.c_str());
    const nvrtcResult status = nvrtc().nvrtcCompileProgram(program_, static_cast<int>(options.size()), options.data());
    if (status == NVRTC_ERROR_COMPILATION) throw InternalError("NVRTC refuses a generated kernel:\n" + log());
    if (status != NVRTC_SUCCESS)
      fail("NVRTC: compiling failed with {}: {}", nvrtc().nvrtcGetErrorString(status), log());

    size_t size = 0;
    ASTERN_CALL(nvrtc(), nvrtcGetCUBINSize, program_, &size);
    std::string cubin(size, '\0');
    ASTERN_CALL(nvrtc(), nvrtcGetCUBIN, program_, cubin.data());
    return cubin;
  }

 private:
  std::string log() const {
    size_t size = 0;  // It counts the final zero.
    ASTERN_CALL(nvrtc(), nvrtcGetProgramLogSize, program_, &size);
    std::string text(size, '\0');
    ASTERN_CALL(nvrtc(), nvrtcGetProgramLog, program_, text.data());
    return text.c_str();
  }

  nvrtcProgram program_ = nullptr;
};

}  // namespace

std::string compiler_identity(int architecture) {
  int major = 0, minor = 0;
  ASTERN_CALL(nvrtc(), nvrtcVersion, &major, &minor);
  const std::string build = build_id_at(reinterpret_cast<const void*>(nvrtc().nvrtcVersion));
  return fmt::format("NVRTC {}.{} {} sm_{} {}\n", major, minor, build, target_for(architecture),
                     fmt::join(kOptions, " "));
}

std::string compile(const std::string& source, int architecture) {
  if (astern::cuda::has_nvrtc_shut_down()) {
    fail(
        "CUDA: a new kernel is needed, but the process is ending and NVRTC has shut down. Do this work before main "
        "returns, or once beforehand");
  }
  std::string cubin = NvrtcProgram(source).run(target_for(architecture));
  // NVRTC makes more statics in its first compilation.
  static std::atomic<bool> has_compiled = false;
  if (!has_compiled.exchange(true)) astern::cuda::watch_nvrtc();
  return cubin;
}

}  // namespace astern::kernels::cuda
