#include "compiler/codegen/optimize.hpp"

#include <llvm-c/Transforms/PassBuilder.h>

#include "compiler/support/error.hpp"

namespace ingot {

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
}

}  // namespace ingot
