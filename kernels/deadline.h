#pragma once

namespace astern::kernels {

/// Whether this thread would rather not wait for the CPU's code generator. Small work whose code is not at hand is then
/// interpreted while another thread generates that. The interpreter's sums and products may differ in their last bits.
inline constinit thread_local bool has_deadline = false;

}  // namespace astern::kernels
