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

  static Target host();
  /// Whether a masked load or store is as fast as a plain one, so that a loop needs no separate tail.
  bool has_cheap_masks() const { return lanes == 16; }
  /// How many vector registers there are at least.
  int registers() const { return lanes == 16 ? 32 : 16; }
};

/// False once `exit` may have destroyed the statics of LLVM or oneDNN. Code that is already linked still runs.
bool can_generate();

/// Thrown to a thread that starts to use LLVM or oneDNN after `exit` has begun, having checked `can_generate` just
/// before.
struct Exiting : std::exception {};

/// While one exists, `exit` waits before it destroys oneDNN's statics. Throws `Exiting` if it is too late for that.
class ExitBlocker {
 public:
  [[nodiscard]] ExitBlocker();
  ExitBlocker(const ExitBlocker&) = delete;
  ExitBlocker& operator=(const ExitBlocker&) = delete;
  ~ExitBlocker();
};

/// Call this after each use of LLVM or oneDNN that may have made statics, counting the uses from 1. It registers an
/// exit handler, which turns `can_generate` off before those statics are destroyed.
void watch_for_exit(uint64_t use);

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
