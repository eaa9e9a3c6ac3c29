// Expressions as LLVM instructions. How memory is reached is left to a subclass for each kind of machine.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include <string>
#include <unordered_map>

#include "compiler/ir/expr/expr.hpp"

namespace ingot {

class ExpressionEmitter {
 public:
  /// Starts at the entry of a function.
  explicit ExpressionEmitter(llvm::IRBuilder<>& builder);
  ExpressionEmitter(const ExpressionEmitter&) = delete;
  ExpressionEmitter& operator=(const ExpressionEmitter&) = delete;
  virtual ~ExpressionEmitter() = default;

  void bind_buffer(const std::string& name, llvm::Value* address) { buffers_[name] = address; }
  /// A size or counter, which never changes.
  void bind(Expr name, llvm::Value* value) { values_[name] = value; }
  void declare(Expr variable);
  void assign(Expr variable, llvm::Value* value) { builder_.CreateStore(value, values_.at(variable)); }
  llvm::AllocaInst* allocate(llvm::Type* type, int64_t count);

  /// What was evaluated before may have changed since.
  void begin_statement() { evaluated_.clear(); }
  llvm::Value* evaluate(Expr expr);
  void store(Expr place, Expr value);

  /// 0, or the status of a check that has failed.
  llvm::Value* status() { return builder_.CreateLoad(builder_.getInt32Ty(), status_); }

  void if_else(llvm::Value* condition, llvm::function_ref<void()> then,
               llvm::function_ref<void()> otherwise = {});
  /// Runs `then` or `otherwise`, and gives the value of whichever ran.
  llvm::Value* branch(llvm::Value* condition, llvm::function_ref<llvm::Value*()> then,
                      llvm::function_ref<llvm::Value*()> otherwise);

  [[nodiscard]] llvm::Type* memory_type(DType dtype, int lanes) const;

 protected:
  virtual llvm::Value* compute(Expr expr);
  /// These two take and give values of `memory_type`.
  virtual llvm::Value* load(Expr place) = 0;
  virtual void write(Expr place, llvm::Value* data, int lanes) = 0;

  llvm::Value* evaluate(Expr expr, int lanes);
  llvm::Value* address(Expr place, llvm::Value* offset);
  llvm::BasicBlock* new_block();

  llvm::IRBuilder<>& builder_;

 private:
  llvm::AllocaInst* status_;
  std::unordered_map<std::string, llvm::Value*> buffers_;
  std::unordered_map<Expr, llvm::Value*> values_;  ///< of each name, or its stack slot if a `let` declared it
  std::unordered_map<Expr, llvm::Value*> evaluated_;
};

}  // namespace ingot
