// Loop IR as LLVM instructions. How memory is reached is left to a subclass for each kind of machine.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include <string>
#include <unordered_map>

#include "compiler/ir/loop/kernel.hpp"

namespace ingot {

class Emitter {
 public:
  /// Starts at the entry of a function.
  explicit Emitter(llvm::IRBuilder<>& builder);
  Emitter(const Emitter&) = delete;
  Emitter& operator=(const Emitter&) = delete;
  virtual ~Emitter() = default;

  void bind_buffer(const std::string& name, llvm::Value* address) { buffers_[name] = address; }
  /// `value` is that of a size or counter, or the stack slot of a variable.
  void bind(Expr name, llvm::Value* value) { values_[name] = value; }
  llvm::AllocaInst* allocate(llvm::Type* type, int64_t count);

  void emit_block(const Block& block);
  void emit_loop(Expr counter, llvm::Value* begin, llvm::Value* end, const Block& block);
  llvm::Value* evaluate(Expr expr);

  /// 0, or the status of a check that has failed.
  llvm::Value* status() { return builder_.CreateLoad(builder_.getInt32Ty(), status_); }

  void if_else(llvm::Value* condition, llvm::function_ref<void()> then,
               llvm::function_ref<void()> otherwise = {});
  /// Runs `then` or `otherwise`, and gives the value of whichever ran.
  llvm::Value* branch(llvm::Value* condition, llvm::function_ref<llvm::Value*()> then,
                      llvm::function_ref<llvm::Value*()> otherwise);

  [[nodiscard]] llvm::Type* memory_type(DType dtype, int lanes) const;

 protected:
  /// A barrier or a prefetch is nothing here: only some machines have a use for them.
  virtual void emit(const Stmt& stmt);
  /// How often a loop with this body goes round, as branch weights, or null.
  virtual llvm::MDNode* loop_weights(const Block&) { return nullptr; }
  virtual llvm::Value* compute(Expr expr);
  /// These two take and give values of `memory_type`.
  virtual llvm::Value* load(Expr place) = 0;
  virtual void write(Expr place, llvm::Value* data, int lanes) = 0;

  llvm::Value* evaluate(Expr expr, int lanes);
  llvm::Value* address(Expr place, llvm::Value* offset);
  void assign(Expr variable, llvm::Value* value) { builder_.CreateStore(value, values_.at(variable)); }

  llvm::IRBuilder<>& builder_;

 private:
  void store(Expr place, Expr value);
  void emit_repeat(const Stmt& stmt);
  llvm::BasicBlock* new_block();

  llvm::AllocaInst* status_;
  std::unordered_map<std::string, llvm::Value*> buffers_;
  std::unordered_map<Expr, llvm::Value*> values_;
  std::unordered_map<Expr, llvm::Value*> evaluated_;
};

}  // namespace ingot
