#pragma once

namespace llvm {
class Module;
class TargetMachine;
}  // namespace llvm

namespace ingot {

/// Only scalar clean-up: the loop IR has done the vectorizing and unrolling, and LLVM's would cost far more
/// time.
void optimize(llvm::Module& module, llvm::TargetMachine& machine);

}  // namespace ingot
