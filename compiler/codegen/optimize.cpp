#include "compiler/codegen/optimize.hpp"

#include <llvm-c/Transforms/PassBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>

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

}  // namespace

// The C interface does the same as PassBuilder, and compiles in a tenth of the time.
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

}  // namespace ingot
