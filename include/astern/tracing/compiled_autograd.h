#pragma once

#include <memory>
#include <string>

#include "astern/compiler/compiler.h"

#pragma GCC visibility push(default)
namespace astern {

namespace engine {
class PassRunner;
}

/// What a pass or a call does when it finds no program.
enum class OnMiss {
  /// It compiles one, and then runs it. But while graphs keep changing, it runs eagerly until its graph comes back.
  kBlock,
  /// It is traced, and runs eagerly until another thread has generated the code. `strict` allows that. Small
  /// eager ops do not wait for their kernels either, and are interpreted meanwhile.
  kBackground,
  /// After warm-up it throws, giving the reason. A pass has changed nothing by then, but a function has run, op by op.
  /// Warm-up ends with the first hit. A guard or an accumulation that begins while the cache holds programs has none.
  kThrow,
  /// As `kBlock`, however the graphs change. It suits a warm-up that runs each case once.
  kAlwaysCompile,
};

/// For `CompiledAutograd`, `compile` and `gradient_accumulation`.
struct CompileOptions {
  /// Shown in logs.
  std::string name = {};
  /// Null means native code for the tensors' device.
  std::shared_ptr<Compiler> compiler = nullptr;
  /// By default the caller waits for the compiler.
  OnMiss on_miss = OnMiss::kBlock;
  /// A fall-back to the eager engine throws, naming the cause. So does reading a value that a compiled function is
  /// still to compute, outside hooks, since that cuts its program. So does compiling a program whose kernels would be
  /// interpreted for want of the generator. `ASTERN_STRICT=1` turns it on everywhere.
  bool strict = false;
  /// Traces every pass or call, and checks the cached program against the unoptimised graph; a difference throws. No
  /// hook runs twice. `ASTERN_VERIFY=1` turns it on everywhere.
  bool verify = false;
  /// For `compile` and `gradient_accumulation`: a promise that the function does the same tensor arithmetic on every
  /// call, and nothing else that matters. Warm calls may then skip it.
  bool frozen = false;
};

/// Until it is destroyed, `backward()` and `autograd::grad()` on this thread compile. Guards nest, and the innermost
/// wins over `ASTERN_COMPILED_AUTOGRAD`.
class CompiledAutograd {
 public:
  /// It must be destroyed on the thread that made it.
  [[nodiscard]] explicit CompiledAutograd(CompileOptions options = {});
  CompiledAutograd(const CompiledAutograd&) = delete;
  CompiledAutograd& operator=(const CompiledAutograd&) = delete;
  ~CompiledAutograd();

 private:
  bool had_deadline_;
  std::shared_ptr<engine::PassRunner> before_;
};

/// The opposite guard. It makes compiled functions run plainly too.
class EagerAutograd {
 public:
  /// It must be destroyed on the thread that made it.
  [[nodiscard]] EagerAutograd();
  EagerAutograd(const EagerAutograd&) = delete;
  EagerAutograd& operator=(const EagerAutograd&) = delete;
  ~EagerAutograd();

 private:
  std::shared_ptr<engine::PassRunner> before_;
};

/// The program of this thread's latest compiled pass or call, or null.
std::shared_ptr<const Program> last_program();

}  // namespace astern
#pragma GCC visibility pop
