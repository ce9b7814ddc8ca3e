#pragma once

#include <string>

namespace astern::kernels::cuda {

/// All that `compile` depends on besides the source.
std::string compiler_identity(int architecture);

/// Machine code for that architecture, such as 90. It needs no driver, and is safe to call from several threads.
/// Throws an `Error` once NVRTC has shut down, as it does before the destructors of older statics.
std::string compile(const std::string& source, int architecture);

}  // namespace astern::kernels::cuda
