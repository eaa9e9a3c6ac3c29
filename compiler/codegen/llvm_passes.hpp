// What LLVM does with a module once it is written.
#pragma once

#include <llvm/Support/CodeGen.h>

#include <string>

namespace llvm {
class Module;
class TargetMachine;
}  // namespace llvm

namespace ingot {

void verify_module(const llvm::Module& module);

/// Only scalar clean-up: the loop IR has done the vectorizing and unrolling, and LLVM's would cost far more
/// time.
void optimize(llvm::Module& module, llvm::TargetMachine& machine);

/// An object file or assembly text. It spoils the module.
std::string machine_code(llvm::Module& module, llvm::TargetMachine& machine, llvm::CodeGenFileType type);

}  // namespace ingot
