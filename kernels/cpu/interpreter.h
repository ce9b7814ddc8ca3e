#pragma once

#include <vector>

#include "kernels/cpu/listing.h"

namespace astern::kernels::cpu {

/// Runs a listing where there is no generator. It does the same arithmetic in the same order as the machine code would,
/// so interpreted kernels and compiled ones can be mixed. Any number of threads may run it at once.
class Interpreter {
 public:
  /// The listing must be for a target that this processor has.
  explicit Interpreter(ir::Listing listing);

  bool operator()(void* arguments) const;

 private:
  class Frame;

  ir::Listing listing_;
  // A frame has a word for each lane of each statement and variable, and the reserved memory. These say where.
  std::vector<size_t> statements_, variables_;
  size_t num_words_ = 0;
  std::vector<size_t> labels_;  // The place of each label's statement.
  std::vector<void*> functions_;
};

}  // namespace astern::kernels::cpu
