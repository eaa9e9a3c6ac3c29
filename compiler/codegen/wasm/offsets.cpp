#include "compiler/codegen/wasm/offsets.hpp"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/Pass.h>
#include <llvm/Transforms/Utils/Local.h>

#include "compiler/codegen/wasm/link.hpp"

namespace ingot {
namespace {

void expose_offset(llvm::Instruction& access, llvm::Value* address) {
  llvm::APInt offset(32, 0);
  llvm::Value* base = address->stripAndAccumulateConstantOffsets(access.getDataLayout(), offset, true);
  if (offset.isZero() || offset.uge(unused_wasm_bytes)) return;
  llvm::IRBuilder<> builder(&access);
  access.replaceUsesOfWith(address, builder.CreateInBoundsPtrAdd(base, builder.getInt(offset)));
  llvm::RecursivelyDeleteTriviallyDeadInstructions(address);  // or the two would merge again
}

class ExposeOffsets final : public llvm::FunctionPass {
 public:
  ExposeOffsets() : FunctionPass(identity_) {}

  bool runOnFunction(llvm::Function& function) override {
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
      if (llvm::Value* address = llvm::getLoadStorePointerOperand(&instruction))
        expose_offset(instruction, address);
    }
    return true;
  }

 private:
  static inline char identity_ = 0;
};

class BackEnd final : public llvm::legacy::PassManager {
 public:
  void add(llvm::Pass* pass) override {
    const bool is_last_to_change_addresses = pass->getPassName() == "CodeGen Prepare";
    PassManager::add(pass);
    if (is_last_to_change_addresses) PassManager::add(new ExposeOffsets);
  }
};

}  // namespace

std::unique_ptr<llvm::legacy::PassManager> wasm_back_end() { return std::make_unique<BackEnd>(); }

}  // namespace ingot
