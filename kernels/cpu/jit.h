// From IR to machine code in this process. All of it is thread-safe, and works in a forked child.
#pragma once

#include <exception>
#include <memory>
#include <string>

#include "kernels/cpu/ir.h"

namespace astern::kernels::cpu {

/// The vectors for which code is generated.
struct Target {
  int lanes;  // The float32 values in a vector: 4, 8 or 16. Code for any of these runs on any host.

  /// The widest that the processor has, and that `ASTERN_MAX_ISA` allows.
  static Target host();
  int lanes_of(Dtype dtype) const { return elementSize(dtype) == 8 ? lanes / 2 : lanes; }
  /// Whether a masked load or store is as fast as a plain one, so that a loop needs no separate tail.
  bool has_cheap_masks() const { return lanes == 16; }
  /// Whether the processor multiplies vectors of this dtype, two terms to a lane.
  bool multiplies_pairs(Dtype dtype) const;
  /// How many vector registers there are at least.
  int registers() const { return lanes == 16 ? 32 : 16; }
};

/// False once `exit` may have destroyed the statics of LLVM. Code that is already linked still runs.
bool can_generate();

/// Thrown to a thread that starts to use LLVM after `exit` has begun, having checked `can_generate` just
/// before.
struct Exiting : std::exception {};

/// All that an object file depends on besides its IR's recipe: this build of the library, LLVM's, the processor and
/// the target. Empty if this build cannot be told from others.
std::string identity_of(Target target);

/// Gives an object file with the function that `emit` writes. Several threads compile side by side.
std::string compile(FunctionRef<void(const ir::Function&)> emit, Target target);

/// An object file from `compile`, linked into the process for as long as this lives.
class LinkedCode {
 public:
  explicit LinkedCode(const std::string& object);
  ~LinkedCode();

  /// How many objects of this class exist.
  static int64_t count();

  /// Calls the function. Returns false if it left through `ir::fail_if`.
  bool operator()(void* arguments) const { return entry_(arguments); }

 private:
  struct Library;

  std::unique_ptr<Library> library_;
  bool (*entry_)(void*) = nullptr;
};

}  // namespace astern::kernels::cpu
