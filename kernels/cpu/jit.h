// From IR to machine code in this process. All of it is thread-safe, and works in a forked child.
#pragma once

#include <memory>
#include <string>

#include "kernels/cpu/ir.h"

namespace astern::kernels::cpu {

/// The vectors for which code is generated.
struct Target {
  int lanes;  // Of float32: 4, 8 or 16. Any of them runs on any host.

  static Target host();
  /// Whether a masked load or store is as fast as a plain one, so that a loop needs no separate tail.
  bool has_cheap_masks() const { return lanes == 16; }
};

/// False once `exit` may have destroyed LLVM's statics. Code that is already linked still runs.
bool can_generate();

/// Relocatable code that defines one function.
struct ObjectFile {
  std::string symbol;
  std::string bytes;
};

ObjectFile compile(ir::Function& function, const std::string& symbol, Target target);

/// An object file, linked into the process for as long as this lives.
class LinkedCode {
 public:
  explicit LinkedCode(const ObjectFile& object);
  ~LinkedCode();

  /// False if the function failed.
  bool operator()(void* arguments) const { return entry_(arguments); }

 private:
  struct Library;

  std::unique_ptr<Library> library_;
  bool (*entry_)(void*) = nullptr;
};

/// Compiles and links what `emit` writes, counts it as a compiled kernel, and logs the time under `description`.
std::unique_ptr<const LinkedCode> generate(const std::string& description, Target target,
                                           FunctionRef<void(const ir::Function&)> emit);

}  // namespace astern::kernels::cpu
