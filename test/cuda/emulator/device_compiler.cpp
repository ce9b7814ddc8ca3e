#include <cuda.h>
#include <dlfcn.h>

#include "test/cuda/emulator/compilers.h"
#include "test/cuda/emulator/stand_in.h"

namespace emulator {
namespace {

void* open_from_toolkit(const std::string& name) {
  void* library = dlopen((EMULATOR_TOOLKIT_LIBRARIES "/" + name).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!library) misuse("cannot load the real NVRTC: %s", dlerror());
  return library;
}

void* open_nvrtc() {
  const std::string major = std::to_string(CUDA_VERSION / 1000);
  // NVRTC asks for this by bare name, which the search path might not find.
  open_from_toolkit("libnvrtc-builtins.so." + major + "." + std::to_string(CUDA_VERSION % 1000 / 10));
  return open_from_toolkit("libnvrtc.so." + major);
}

using GetSize = nvrtcResult(nvrtcProgram, size_t*);
using GetText = nvrtcResult(nvrtcProgram, char*);

std::string text_of(nvrtcProgram program, GetSize* get_size, GetText* get_text) {
  size_t size = 0;
  if (get_size(program, &size) != NVRTC_SUCCESS || size == 0) return {};
  std::string text(size, '\0');
  get_text(program, text.data());
  text.pop_back();
  return text;
}

}  // namespace

void* real_nvrtc(const char* name) {
  static void* const library = open_nvrtc();
  void* function = dlsym(library, name);
  if (!function) misuse("the real NVRTC has no %s", name);
  return function;
}

Compiled compile_for_device(const Source& source, std::vector<std::string> options, int architecture) {
  options.push_back("--gpu-architecture=sm_" + std::to_string(architecture));
  // NVRTC's own cache lives in the driver, and would take the emulator for a real one.
  if (CUDA_VERSION >= 12090) options.emplace_back("--no-cache");
  std::vector<const char*> pointers;
  for (const std::string& option : options) pointers.push_back(option.c_str());

  nvrtcProgram program = nullptr;
  nvrtcResult status =
      REAL_NVRTC(nvrtcCreateProgram)(&program, source.text.c_str(), source.name.c_str(), 0, nullptr, nullptr);
  if (status != NVRTC_SUCCESS) return {status, {}};
  status = REAL_NVRTC(nvrtcCompileProgram)(program, static_cast<int>(pointers.size()), pointers.data());
  Compiled result = {status, text_of(program, REAL_NVRTC(nvrtcGetProgramLogSize), REAL_NVRTC(nvrtcGetProgramLog)),
                     text_of(program, REAL_NVRTC(nvrtcGetPTXSize), REAL_NVRTC(nvrtcGetPTX))};
  REAL_NVRTC(nvrtcDestroyProgram)(&program);

  if (status == NVRTC_SUCCESS && result.log.find("warning") != std::string::npos)
    result.status = NVRTC_ERROR_COMPILATION;
  if (result.status != NVRTC_SUCCESS) result.log.insert(0, "for sm_" + std::to_string(architecture) + ":\n");
  return result;
}

}  // namespace emulator
