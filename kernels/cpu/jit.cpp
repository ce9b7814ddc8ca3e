#include "kernels/cpu/jit.h"

#include <llvm/ExecutionEngine/Orc/CompileUtils.h>
#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <map>
#include <mutex>

#include "cache/programs.h"
#include "core/check.h"
#include "core/fork.h"
#include "core/log.h"

namespace astern::kernels::cpu {
namespace {

namespace orc = llvm::orc;

std::atomic<bool> is_exiting = false;

void check(llvm::Error error) {
  if (error) fail("cannot generate code for this machine: {}", llvm::toString(std::move(error)));
}

template <class T>
T check(llvm::Expected<T> result) {
  check(result.takeError());
  return std::move(*result);
}

bool has_feature(orc::JITTargetMachineBuilder& machine, const std::string& feature) {
  return llvm::is_contained(machine.getFeatures().getFeatures(), "+" + feature);
}

orc::JITTargetMachineBuilder describe_machine(Target target) {
  orc::JITTargetMachineBuilder machine = check(orc::JITTargetMachineBuilder::detectHost());
  // A narrow target gets the instructions that a narrow machine would.
  if (target.lanes < 16 && has_feature(machine, "avx512f")) machine.getFeatures().AddFeature("avx512f", false);
  machine.setRelocationModel(llvm::Reloc::PIC_).setCodeModel(llvm::CodeModel::Small);
  machine.setCodeGenOptLevel(llvm::CodeGenOptLevel::Less);
  machine.getOptions().AllowFPOpFusion = llvm::FPOpFusion::Strict;
  return machine;
}

/// LLVM's long-lived objects, made on first use. The mutex guards them, and keeps `fork` out of LLVM's own locks.
class Toolchain {
 public:
  static Toolchain& get() {
    static Toolchain& instance = *new Toolchain;
    return instance;
  }

  /// The lock under which LLVM may be used.
  std::unique_lock<std::mutex> enter() {
    std::unique_lock lock(mutex);
    if (is_exiting) fail("cannot generate code while the process exits");
    return lock;
  }

  /// Any use of LLVM may make statics. This comes after, so that `exit` reaches its handler before their destructors.
  static void watch_for_exit() {
    std::atexit([] {
      const std::lock_guard lock(get().mutex);
      is_exiting = true;
    });
  }

  llvm::TargetMachine& machine(Target target) {
    std::unique_ptr<llvm::TargetMachine>& machine = machines_[target.lanes];
    if (!machine) machine = check(describe_machine(target).createTargetMachine());
    return *machine;
  }

  orc::LLJIT& linker() {
    if (!linker_) linker_ = check(orc::LLJITBuilder().setPlatformSetUp(orc::setUpInactivePlatform).create());
    return *linker_;
  }

  std::mutex mutex;

 private:
  Toolchain() {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
    hold_across_fork(mutex);
  }

  std::map<int, std::unique_ptr<llvm::TargetMachine>> machines_;
  std::unique_ptr<orc::LLJIT> linker_;
};

void verify(const llvm::Module& module) {
  std::string problems;
  llvm::raw_string_ostream stream(problems);
  if (llvm::verifyModule(module, &stream)) throw InternalError("a generated kernel is not valid: " + problems);
}

}  // namespace

bool can_generate() { return !is_exiting.load(std::memory_order_relaxed); }

Target Target::host() {
  orc::JITTargetMachineBuilder machine = check(orc::JITTargetMachineBuilder::detectHost());
  if (has_feature(machine, "avx512bw")) return {16};
  return {has_feature(machine, "avx") ? 8 : 4};
}

// The IR is hoisted and vectorised as it is written, so it goes to the code generator with no passes of its own.
ObjectFile compile(ir::Function& function, const std::string& symbol, Target target) {
  Toolchain& tools = Toolchain::get();
  const std::unique_lock lock = tools.enter();
  llvm::TargetMachine& machine = tools.machine(target);
  llvm::Module& module = function.finish(symbol);
  module.setDataLayout(machine.createDataLayout());
  verify(module);
  return {symbol, check(orc::SimpleCompiler(machine)(module))->getBuffer().str()};
}

struct LinkedCode::Library {
  orc::ResourceTrackerSP tracker;

  ~Library() {
    const std::lock_guard lock(Toolchain::get().mutex);
    if (tracker && !is_exiting) llvm::consumeError(tracker->remove());
    tracker.reset();
  }
};

LinkedCode::LinkedCode(const ObjectFile& object) : library_(std::make_unique<Library>()) {
  Toolchain& tools = Toolchain::get();
  const std::unique_lock lock = tools.enter();
  orc::LLJIT& linker = tools.linker();
  library_->tracker = linker.getMainJITDylib().createResourceTracker();
  check(linker.addObjectFile(library_->tracker, llvm::MemoryBuffer::getMemBufferCopy(object.bytes)));
  entry_ = check(linker.lookup(object.symbol)).toPtr<bool (*)(void*)>();
}

LinkedCode::~LinkedCode() = default;

std::unique_ptr<const LinkedCode> generate(const std::string& description, Target target,
                                           FunctionRef<void(const ir::Function&)> emit) {
  static std::atomic<int64_t> serial = 0;
  const auto start = std::chrono::steady_clock::now();
  ir::Function function;
  emit(function);
  auto code = std::make_unique<const LinkedCode>(compile(function, fmt::format("astern_kernel_{}", ++serial), target));
  Toolchain::watch_for_exit();
  ++cache::counters().kernels_compiled;
  if (logging::enabled(logging::Channel::kKernels)) {
    const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
    logging::info(logging::Channel::kKernels, fmt::format("compiled {} in {:.1f} ms", description, time.count()));
  }
  return code;
}

}  // namespace astern::kernels::cpu
