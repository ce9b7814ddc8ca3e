// What this thread wants done about code for the CPU that is not at hand.
#pragma once

namespace astern::kernels {

/// Whether this thread would rather not wait for the CPU's code generator. Small work whose code is not at hand is then
/// interpreted while another thread generates that. The interpreter's sums and products may differ in their last bits.
inline constinit thread_local bool has_deadline = false;

/// Whether preparing a kernel must throw if there is no machine code for it, and no generator.
inline constinit thread_local bool is_strict = false;

/// Whether the process records a kernel pack, or checks one. It must then meet every kernel that a longer run would, so
/// none is left to another thread.
bool is_rehearsal();

}  // namespace astern::kernels
