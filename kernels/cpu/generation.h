// Where code comes from: the pack, the disk, or else the generator, on all threads. With no generator it is
// interpreted.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "kernels/cpu/ir.h"
#include "kernels/cpu/linked_code.h"
#include "kernels/cpu/target.h"

namespace astern::kernels::cpu {

struct Recipe {
  /// For code that its name describes fully.
  static Recipe named(const std::string& name, std::function<void(const ir::Function&)> emit) {
    return {name, name, std::move(emit)};
  }

  std::string key;          // All that `emit` depends on besides the target and this library. It holds no address.
  std::string description;  // For the log.
  std::function<void(const ir::Function&)> emit;
};

/// What to do for code that is neither in memory nor in a file.
enum class IfMissing : uint8_t { kCompile, kGiveNull };

/// Loads or compiles the code for each recipe. Each is counted in `cache::stats()`, and logged on the calling thread.
std::vector<std::unique_ptr<const LinkedCode>> generate(ArrayRef<Recipe> recipes, Target target, IfMissing if_missing);

/// Whether code that is in memory must be asked of `generate` again, so that it can refuse what is interpreted.
bool must_recheck_code();

}  // namespace astern::kernels::cpu
