// The two compilers behind the stand-in for NVRTC. Any thread may call these.
#pragma once

#include <nvrtc.h>

#include <string>
#include <vector>

namespace emulator {

/// A function of the toolkit's own NVRTC.
void* real_nvrtc(const char* name);
#define REAL_NVRTC(function) reinterpret_cast<decltype(&function)>(::emulator::real_nvrtc(#function))

struct Source {
  std::string name;
  std::string text;
};

struct Compiled {
  nvrtcResult status;
  std::string log;
  std::string code = {};
};

/// Compiles all the way to a cubin, and returns the PTX. A warning is an error.
Compiled compile_for_device(const Source& source, std::vector<std::string> options, int architecture);

/// Returns a shared object whose kernel takes the address of its parameter. `options` are NVRTC's.
Compiled compile_for_host(const Source& source, const std::vector<std::string>& options, int architecture,
                          int parameter_bytes);

}  // namespace emulator
