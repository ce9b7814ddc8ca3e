#include "kernels/cpu/jit.h"

#include <dlfcn.h>
#include <llvm-c/Core.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ExecutionEngine/Orc/CompileUtils.h>
#include <llvm/ExecutionEngine/Orc/ExecutionUtils.h>
#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <sleef.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdlib>
#include <map>
#include <mutex>
#include <thread>

#include "core/build_id.h"
#include "core/check.h"
#include "core/environment.h"
#include "core/fork.h"

namespace astern::kernels::cpu {
namespace {

namespace orc = llvm::orc;

constexpr const char* kSymbol = "astern_kernel";

std::atomic<bool> is_exiting = false;
std::atomic<int64_t> num_linked = 0;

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

int widest_lanes() {
  orc::JITTargetMachineBuilder machine = check(orc::JITTargetMachineBuilder::detectHost());
  return has_feature(machine, "avx512bw") ? 16 : has_feature(machine, "avx2") ? 8 : 4;
}

orc::JITTargetMachineBuilder describe_machine(Target target) {
  orc::JITTargetMachineBuilder machine = check(orc::JITTargetMachineBuilder::detectHost());
  // A narrow target gets the instructions that a narrow machine would.
  if (target.lanes < 16 && has_feature(machine, "avx512f")) machine.getFeatures().AddFeature("avx512f", false);
  machine.setRelocationModel(llvm::Reloc::PIC_).setCodeModel(llvm::CodeModel::Small);
  machine.setCodeGenOptLevel(llvm::CodeGenOptLevel::Less);
  return machine;
}

/// LLVM's long-lived objects, made on first use. Each has a mutex, which also keeps `fork` and `exit` out of LLVM.
class Toolchain {
 public:
  /// What one thread needs to compile: a target machine for each width of vector. A thread holds `mutex` while it uses
  /// the slot.
  struct CompilerSlot {
    llvm::TargetMachine& machine(Target target) {
      std::unique_ptr<llvm::TargetMachine>& machine = machines[target.lanes];
      if (!machine) machine = check(describe_machine(target).createTargetMachine());
      return *machine;
    }

    std::mutex mutex;
    std::map<int, std::unique_ptr<llvm::TargetMachine>> machines;
  };

  static Toolchain& get() {
    static Toolchain& instance = *new Toolchain;
    return instance;
  }

  /// Returns a slot whose mutex the caller now holds. The first slots are preferred, so that few are ever set up.
  CompilerSlot& lock_slot() {
    for (CompilerSlot& slot : slots_) {
      if (slot.mutex.try_lock()) return slot;
    }
    CompilerSlot& slot = slots_[num_waits_++ % slots_.size()];
    slot.mutex.lock();
    return slot;
  }

  /// The caller must hold `linker_mutex`.
  orc::LLJIT& linker() {
    if (linker_) return *linker_;
    std::unique_ptr<orc::LLJIT> linker =
        check(orc::LLJITBuilder().setPlatformSetUp(orc::setUpInactivePlatform).create());
    // The process's own search misses SLEEF if this library came with a plug-in.
    Dl_info sleef{};
    ASTERN_ASSERT(dladdr(reinterpret_cast<const void*>(&Sleef_powf_u10), &sleef) != 0);
    linker->getProcessSymbolsJITDylib()->addGenerator(
        check(orc::DynamicLibrarySearchGenerator::Load(sleef.dli_fname, '\0')));
    linker_ = std::move(linker);
    return *linker_;
  }

  /// Returns once every thread that was in LLVM has left it.
  void wait_until_idle() {
    for (CompilerSlot& slot : slots_) const std::lock_guard wait(slot.mutex);
    const std::lock_guard wait(linker_mutex);
  }

  const int register_lanes = widest_lanes();  // A target may be wider than the machine.
  std::mutex linker_mutex;

 private:
  Toolchain() {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
    for (CompilerSlot& slot : slots_) hold_across_fork(slot.mutex);
    hold_across_fork(linker_mutex);
  }

  std::array<CompilerSlot, 16> slots_;
  std::atomic<size_t> num_waits_ = 0;
  std::unique_ptr<orc::LLJIT> linker_;
};

void check_is_not_exiting() {
  if (is_exiting) throw Exiting();
}

std::string describe_toolchain() {
  const std::string own_build = build_id_at(&is_exiting);
  if (own_build.empty()) return {};
  std::array<unsigned, 3> version{};
  LLVMGetVersion(version.data(), &version[1], &version[2]);
  orc::JITTargetMachineBuilder machine = check(orc::JITTargetMachineBuilder::detectHost());
  std::vector<std::string> features = machine.getFeatures().getFeatures();
  std::ranges::sort(features);
  return fmt::format("astern {}\nLLVM {}.{}.{} {}\n{} {} {}\n", own_build, version[0], version[1], version[2],
                     build_id_at(reinterpret_cast<const void*>(&LLVMGetVersion)), machine.getTargetTriple().str(),
                     machine.getCPU(), llvm::join(features, ","));
}

void verify(const llvm::Module& module) {
  std::string problems;
  llvm::raw_string_ostream stream(problems);
  if (llvm::verifyModule(module, &stream)) throw InternalError("a generated kernel is not valid: " + problems);
}

// Call this after each use of LLVM that may have made statics, counting the uses from 1. It registers an exit handler,
// which turns `can_generate` off before those statics are destroyed.
void watch_for_exit(uint64_t use) {
  // Exit handlers cannot be removed, and a library soon has all the statics that it will ever make. So after the first
  // thousand or so uses, a handler is added only at each power of two.
  if (use >= 1024 && !std::has_single_bit(use)) return;
  std::atexit([] {
    if (!is_exiting.exchange(true)) Toolchain::get().wait_until_idle();
  });
}

}  // namespace

bool can_generate() { return !is_exiting.load(std::memory_order_relaxed); }

Target Target::host() {
  const bool is_capped = environment::choice("ASTERN_MAX_ISA", {"avx2", "avx512"}) == "avx2";
  return {std::min(widest_lanes(), is_capped ? 8 : 16)};
}

bool Target::multiplies_pairs(Dtype dtype) const {
  static const bool kHasInstruction = [] {
    orc::JITTargetMachineBuilder machine = check(orc::JITTargetMachineBuilder::detectHost());
    return has_feature(machine, "avx512bf16");
  }();
  return dtype == kBFloat16 && lanes == 16 && kHasInstruction;
}

std::string identity_of(Target target) {
  static const std::string& toolchain = *new std::string(describe_toolchain());
  return toolchain.empty() ? toolchain : fmt::format("{}{} lanes\n", toolchain, target.lanes);
}

// The IR is hoisted and vectorised as it is written, so it goes to the code generator with no passes of its own.
std::string compile(FunctionRef<void(const ir::Function&)> emit, Target target) {
  Toolchain::CompilerSlot& slot = Toolchain::get().lock_slot();
  const std::lock_guard lock(slot.mutex, std::adopt_lock);
  check_is_not_exiting();
  llvm::TargetMachine& machine = slot.machine(target);
  ir::Function function(std::min(target.lanes, Toolchain::get().register_lanes));
  emit(function);
  llvm::Module& module = function.finish(kSymbol);
  module.setDataLayout(machine.createDataLayout());
  verify(module);
  return check(orc::SimpleCompiler(machine)(module))->getBuffer().str();
}

// Each object has a library to itself, since all define the same symbol.
struct LinkedCode::Library {
  Library() { ++num_linked; }
  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;
  ~Library() {
    const std::lock_guard lock(Toolchain::get().linker_mutex);
    if (dylib != nullptr && !is_exiting) llvm::consumeError(dylib->getExecutionSession().removeJITDylib(*dylib));
    --num_linked;
  }

  orc::JITDylib* dylib = nullptr;
};

LinkedCode::LinkedCode(const std::string& object) : library_(std::make_unique<Library>()) {
  static uint64_t serial = 0;
  Toolchain& tools = Toolchain::get();
  const std::lock_guard lock(tools.linker_mutex);
  check_is_not_exiting();
  orc::LLJIT& linker = tools.linker();
  llvm::Expected<orc::JITDylib&> dylib = linker.createJITDylib(std::to_string(++serial));
  check(dylib.takeError());
  library_->dylib = &*dylib;
  check(linker.addObjectFile(*dylib, llvm::MemoryBuffer::getMemBufferCopy(object)));
  entry_ = check(linker.lookup(*dylib, kSymbol)).toPtr<bool (*)(void*)>();
  watch_for_exit(serial);
}

LinkedCode::~LinkedCode() = default;

int64_t LinkedCode::count() { return num_linked; }

}  // namespace astern::kernels::cpu
