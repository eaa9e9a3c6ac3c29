#include "compiler/codegen/translation_unit.hpp"

#include <llvm-c/Transforms/PassBuilder.h>
#include <llvm/ADT/SmallString.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Intrinsics.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/TargetRegistry.h>

#include <memory>

#include "compiler/codegen/wasm/offsets.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

/// The back end's strength reduction looks through a division by a free size, finds it unsafe to hoist, and
/// computes it again in the innermost loop. It does not look through a freeze.
void hide_divisions(llvm::Function& function) {
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    if (!instruction.isIntDivRem() || llvm::isa<llvm::Constant>(instruction.getOperand(1))) continue;
    auto* frozen = new llvm::FreezeInst(&instruction, "", std::next(instruction.getIterator()));
    instruction.replaceUsesWithIf(frozen, [&](const llvm::Use& use) { return use.getUser() != frozen; });
  }
}

/// Only scalar clean-up: the loop IR has done the vectorizing and unrolling, and LLVM's would cost far more
/// time. The C interface does the same as PassBuilder, and compiles in a tenth of the time.
void optimize(llvm::Module& module, llvm::TargetMachine& machine) {
  constexpr auto passes =
      "function(sroa,early-cse,simplifycfg,instcombine<no-verify-fixpoint>,reassociate,loop-mssa(licm),"
      "early-cse<memssa>,simplifycfg,adce)";
  LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  LLVMErrorRef error = LLVMRunPasses(reinterpret_cast<LLVMModuleRef>(&module), passes,
                                     reinterpret_cast<LLVMTargetMachineRef>(&machine), options);
  LLVMDisposePassBuilderOptions(options);
  if (error != nullptr) bug(LLVMGetErrorMessage(error));
  for (llvm::Function& function : module) hide_divisions(function);
}

/// GCC's objects for bare metal have no .note.GNU-stack, and ld warns of them all if one object does. LLVM
/// leaves it out only of a module that mentions trampolines.
void omit_stack_note(llvm::Module& module) {
  llvm::Function* trampoline = llvm::Intrinsic::getDeclaration(&module, llvm::Intrinsic::init_trampoline);
  llvm::ConstantExpr::getPtrToInt(trampoline, llvm::Type::getInt32Ty(module.getContext()));
}

}  // namespace

TranslationUnit::TranslationUnit(const std::string& triple, const std::string& cpu,
                                 const std::string& features, bool optimizes) {
  std::string error;
  const auto level = optimizes ? llvm::CodeGenOptLevel::Default : llvm::CodeGenOptLevel::None;
  const auto addressing = llvm::Triple(triple).isArch32Bit() ? llvm::Reloc::Static : llvm::Reloc::PIC_;
  llvm::TargetOptions options;
  options.EABIVersion = llvm::EABI::GNU;  // memcpy, which any C environment has, rather than __aeabi_memcpy
  machine_.reset(llvm::TargetRegistry::lookupTarget(triple, error)
                     ->createTargetMachine(triple, cpu, features, options, addressing, {}, level));
  module_.setTargetTriple(triple);
  module_.setDataLayout(machine_->createDataLayout());
}

void TranslationUnit::finish(std::string* text) {
  std::string problems;
  llvm::raw_string_ostream stream(problems);
  if (llvm::verifyModule(module_, &stream)) bug("the LLVM IR is invalid: " + problems);
  if (machine_->getOptLevel() != llvm::CodeGenOptLevel::None) optimize(module_, *machine_);
  if (text != nullptr) llvm::raw_string_ostream(*text) << module_;
}

std::string TranslationUnit::machine_code(llvm::Module& module, llvm::CodeGenFileType type) {
  if (machine_->getTargetTriple().isThumb()) omit_stack_note(module);
  llvm::SmallString<0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  const auto passes =
      machine_->getTargetTriple().isWasm() ? wasm_back_end() : std::make_unique<llvm::legacy::PassManager>();
  invariant(!machine_->addPassesToEmitFile(*passes, stream, nullptr, type), "the target cannot write files");
  passes->run(module);
  return std::string(bytes);
}

}  // namespace ingot
