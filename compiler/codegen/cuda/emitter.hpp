// What is special to NVPTX: 32-bit indices, aligned vectors, barriers and the operations of a warp.
#pragma once

#include "compiler/codegen/statement_emitter.hpp"

namespace ingot {

class CudaEmitter final : public StatementEmitter {
 public:
  using StatementEmitter::StatementEmitter;

 private:
  /// The part of a load or store that one instruction does.
  struct Access {
    llvm::Value* address = nullptr;
    llvm::Align alignment;
    llvm::Value* mask = nullptr;
  };

  void emit(const Stmt& stmt) override;
  llvm::Value* compute(Expr expr) override;
  llvm::Value* load(Expr place) override;
  void write(Expr place, llvm::Value* data, int lanes) override;

  /// One for all lanes, or one for each.
  std::vector<Access> accesses_of(Expr place, int lanes);
  llvm::Value* address_at(Expr place, Expr offset);
  llvm::Value* lane_of(Expr vector, int lane);
  llvm::Value* shuffled(Expr expr);
  llvm::Value* tensor_core_product(Expr expr);
};

}  // namespace ingot
