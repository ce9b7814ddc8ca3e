#pragma once

#include "kernels/cpu/listing.h"

namespace llvm {
class Module;
}

namespace astern::kernels::generator {

/// Adds the listing to the module, as a function of that name in LLVM's IR.
void translate(const cpu::ir::Listing& listing, const char* name, llvm::Module& module);

}  // namespace astern::kernels::generator
