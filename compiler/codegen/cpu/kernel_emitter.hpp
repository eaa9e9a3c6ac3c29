#pragma once

#include "compiler/ir/loop/kernel.hpp"
#include "compiler/target/target.hpp"

namespace llvm {
class Module;
}

namespace ingot {

/// Adds a function named `symbol` with the signature of IngotKernel.
void emit_kernel(llvm::Module& module, const Kernel& portable, const std::string& symbol,
                 const Target& target);

}  // namespace ingot
