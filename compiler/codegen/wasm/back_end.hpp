// Steers LLVM to the WebAssembly instructions that engines run well.
#pragma once

#include <llvm/IR/LegacyPassManager.h>

#include <memory>

namespace ingot {

/// A pass manager for LLVM's back end. It adds a pass of ours, after all those that would undo its work.
std::unique_ptr<llvm::legacy::PassManager> wasm_back_end();

}  // namespace ingot
