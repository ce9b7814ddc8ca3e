#include "kernels/generator/generator.h"

#include <llvm/ExecutionEngine/Orc/CompileUtils.h>
#include <llvm/ExecutionEngine/Orc/JITTargetMachineBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/Host.h>

#include <stdexcept>

#include "kernels/generator/translation.h"

namespace astern::kernels::generator {
namespace {

template <class T>
T checked(llvm::Expected<T> result) {
  if (!result) throw std::runtime_error(llvm::toString(result.takeError()));
  return std::move(*result);
}

class LlvmMachine final : public Machine {
 public:
  LlvmMachine(const char* processor, const char* features) {
    llvm::orc::JITTargetMachineBuilder builder{llvm::Triple(llvm::sys::getProcessTriple())};
    builder.setCPU(processor).setFeatures(features).setCodeGenOptLevel(llvm::CodeGenOptLevel::Less);
    builder.setRelocationModel(llvm::Reloc::PIC_).setCodeModel(llvm::CodeModel::Small);
    machine_ = checked(builder.createTargetMachine());
  }

  // The code is hoisted and vectorised as it is written, so it goes to the code generator with no passes of its own.
  std::string compile(const cpu::ir::Listing& listing) override {
    llvm::LLVMContext context;
    context.setDiscardValueNames(true);
    llvm::Module module("kernel", context);
    module.setDataLayout(machine_->createDataLayout());
    translate(listing, kSymbol, module);
    std::string problems;
    llvm::raw_string_ostream stream(problems);
    if (llvm::verifyModule(module, &stream)) throw std::runtime_error("a generated kernel is not valid: " + problems);
    return checked(llvm::orc::SimpleCompiler(*machine_)(module))->getBuffer().str();
  }

 private:
  std::unique_ptr<llvm::TargetMachine> machine_;
};

// It runs as the library is loaded, which no `fork` interrupts.
[[maybe_unused]] const bool kLacksTarget = llvm::InitializeNativeTarget() || llvm::InitializeNativeTargetAsmPrinter();

}  // namespace
}  // namespace astern::kernels::generator

astern::kernels::generator::Machine* ASTERN_MAKE_MACHINE(const char* processor, const char* features) {
  return new astern::kernels::generator::LlvmMachine(processor, features);
}
