// A kernel pack is a file of a program's kernels for the CPU. With one, the program needs no code generator.
#pragma once

#include <string>

#pragma GCC visibility push(default)
namespace astern {

/// Takes kernels from that pack, which a run with `ASTERN_RECORD_PACK` set has written. During such a run, or if
/// `ASTERN_PACK` names another, this does nothing. A pack holds machine code, so trust it as you do the program.
///
/// It throws if the file cannot be read, is damaged or is from another build of astern, and if an op has already run.
/// The program can then go on without the pack.
void load_kernel_pack(const std::string& path);

}  // namespace astern
#pragma GCC visibility pop
