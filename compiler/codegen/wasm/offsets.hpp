// Constant offsets in WebAssembly's loads and stores.
#pragma once

#include <llvm/IR/LegacyPassManager.h>

#include <memory>

namespace ingot {

/// A pass manager for LLVM's back end, to which it adds a pass of ours.
///
/// An instruction's offset does not wrap round as a sum does, so LLVM uses one only after an `inbounds`,
/// which its own strength reduction drops. Every load would then cost the engine an addition and a register.
/// But no address is below `unused_wasm_bytes`, so taking a smaller offset off one cannot wrap.
std::unique_ptr<llvm::legacy::PassManager> wasm_back_end();

}  // namespace ingot
