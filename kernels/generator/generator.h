// What the code generator offers. It is the only part of astern that needs LLVM, and is a library of its own, which
// kernels/cpu/compile.cpp loads on first need.
#pragma once

#include <string>

#include "kernels/config.h"
#include "kernels/cpu/listing.h"

namespace astern::kernels::generator {

/// The name of the one function in each object file.
inline constexpr char kSymbol[] = "astern_kernel";

/// Compiles for one kind of processor, on one thread at a time. What goes wrong is a `std::runtime_error`.
class Machine {
 public:
  virtual ~Machine() = default;

  /// Gives a relocatable ELF object file.
  virtual std::string compile(const cpu::ir::Listing& listing) = 0;
};

/// The processor and its further features have LLVM's names. The caller owns the result.
using MakeMachine = Machine*(const char* processor, const char* features);

}  // namespace astern::kernels::generator

/// Its name holds a hash of the generator's sources, so that one from another build is never called.
extern "C" [[gnu::visibility("default")]] astern::kernels::generator::MakeMachine ASTERN_MAKE_MACHINE;
