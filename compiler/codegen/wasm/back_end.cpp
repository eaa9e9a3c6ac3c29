#include "compiler/codegen/wasm/back_end.hpp"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/Pass.h>
#include <llvm/Transforms/Utils/Local.h>

#include "compiler/codegen/wasm/link.hpp"

namespace ingot {
namespace {

using llvm::Instruction;
using llvm::Value;

/// An instruction's offset does not wrap round as a sum does. So LLVM uses one only after an `inbounds`,
/// which its own strength reduction drops, and each load would cost an addition and a register. But no
/// address is below `unused_wasm_bytes`, so taking a smaller offset off one cannot wrap.
void expose_offset(Instruction& access) {
  Value* address = llvm::getLoadStorePointerOperand(&access);
  if (address == nullptr) return;
  llvm::APInt offset(32, 0);
  Value* base = address->stripAndAccumulateConstantOffsets(access.getDataLayout(), offset, true);
  if (offset.isZero() || offset.uge(unused_wasm_bytes)) return;
  llvm::IRBuilder<> builder(&access);
  access.replaceUsesOfWith(address, builder.CreateInBoundsPtrAdd(base, builder.getInt(offset)));
  llvm::RecursivelyDeleteTriviallyDeadInstructions(address);  // or the two would merge again
}

/// LLVM converts narrow lanes to floats one by one, and x86 has no instruction for unsigned ones.
void convert_from_int32(Instruction& cast) {
  if (!llvm::isa<llvm::SIToFPInst, llvm::UIToFPInst>(cast) || !cast.getType()->isVectorTy()) return;
  Value* integers = cast.getOperand(0);
  const unsigned bits = integers->getType()->getScalarSizeInBits();
  const bool is_unsigned = llvm::isa<llvm::UIToFPInst>(cast);
  if (bits == 1 || bits > 32 || (bits == 32 && !(is_unsigned && cast.hasNonNeg()))) return;
  llvm::IRBuilder<> builder(&cast);
  Value* wide = builder.CreateIntCast(integers, integers->getType()->getWithNewBitWidth(32), !is_unsigned);
  cast.replaceAllUsesWith(builder.CreateSIToFP(wide, cast.getType()));
  cast.eraseFromParent();
}

class SuitEngines final : public llvm::FunctionPass {
 public:
  SuitEngines() : FunctionPass(identity) {}

  bool runOnFunction(llvm::Function& function) override {
    for (Instruction& instruction : llvm::instructions(function)) expose_offset(instruction);
    for (Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(function)))
      convert_from_int32(instruction);
    return true;
  }

 private:
  static inline char identity = 0;
};

class BackEnd final : public llvm::legacy::PassManager {
 public:
  void add(llvm::Pass* pass) override {
    const bool is_last_to_rewrite = pass->getPassName() == "CodeGen Prepare";
    PassManager::add(pass);
    if (is_last_to_rewrite) PassManager::add(new SuitEngines);
  }
};

}  // namespace

std::unique_ptr<llvm::legacy::PassManager> wasm_back_end() { return std::make_unique<BackEnd>(); }

}  // namespace ingot
