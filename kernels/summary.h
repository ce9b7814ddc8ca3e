// Work in a few words and numbers, for logs and profiles.
#pragma once

#include <string>

#include "kernels/backend.h"

namespace astern::kernels {

struct Summary {
  std::string name;  // Such as "float32 [8, 4]: mul tanh sum".
  double bytes = 0;  // Each element that is read or written counts once.
  double flops = 0;  // Floating-point operations, of which a maths function is one.
};

Summary summarize(const LoopNest& nest);
Summary summarize(const LibraryCall& call);
Summary summarize(const Work& work);

/// Describes, for the log, the code of a nest whose loops a back end has arranged.
std::string describe_code(ArrayRef<Instruction> body, int num_kept, int num_loops);

}  // namespace astern::kernels
