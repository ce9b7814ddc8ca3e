#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "core/storage.h"

namespace astern::compiler {

/// The memory behind one of a dataflow's inputs, for one run.
struct InputMemory {
  void* data = nullptr;             // The element at offset 0 of the fake storage.
  std::shared_ptr<Storage> holder;  // Dropped after the input's last use, which may free it.
};

/// A compiled dataflow. Immutable: each run leases its own arena, so runs may nest and overlap.
class Executable {
 public:
  virtual ~Executable() = default;

  /// Updates the inputs that the dataflow writes, and appends its outputs to `outputs`. If an op faults, it throws
  /// before any input has changed. If it throws when an input may have changed, it leaves `inputs` empty.
  virtual void run(std::vector<InputMemory>& inputs, std::vector<std::shared_ptr<Storage>>& outputs) const = 0;
};

}  // namespace astern::compiler
