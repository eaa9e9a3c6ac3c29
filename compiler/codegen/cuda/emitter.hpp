// What is special to NVPTX: 32-bit indices, aligned vectors, asynchronous copies and warp operations.
#pragma once

#include "compiler/codegen/statement_emitter.hpp"
#include "compiler/target/target.hpp"

namespace ingot {

/// NVPTX's address spaces.
constexpr unsigned global_space = 1;
constexpr unsigned shared_space = 3;

class CudaEmitter final : public StatementEmitter {
 public:
  CudaEmitter(llvm::IRBuilder<>& builder, const Gpu& gpu) : StatementEmitter(builder), gpu_(gpu) {}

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

  /// False if no one instruction does this store.
  bool start_async_copy(Expr to, Expr from);

  /// One for all lanes, or one for each.
  std::vector<Access> accesses_of(Expr place, int lanes);
  llvm::Value* address_at(Expr place, Expr offset);
  llvm::Value* lane_of(Expr vector, int lane);
  llvm::Value* shuffled(Expr expr);
  llvm::Value* tensor_core_product(Expr expr);

  const Gpu& gpu_;
  bool is_in_async_ = false;
};

}  // namespace ingot
