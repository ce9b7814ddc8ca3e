#pragma once

#include <string>

namespace astern::kernels::cuda {

/// All that `compile` depends on besides the source.
std::string compiler_identity(int architecture);

/// Returns machine code for an architecture, such as 90. It needs no driver, and is safe to call from several threads.
/// Throws an `Error` once NVRTC has shut down at exit, which happens before the destructors of any statics that are
/// older than NVRTC's.
std::string compile(const std::string& source, int architecture);

}  // namespace astern::kernels::cuda
