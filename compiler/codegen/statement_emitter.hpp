// Statements as LLVM instructions.
#pragma once

#include "compiler/codegen/expression_emitter.hpp"
#include "compiler/ir/loop/kernel.hpp"

namespace ingot {

class StatementEmitter : public ExpressionEmitter {
 public:
  using ExpressionEmitter::ExpressionEmitter;

  void emit_block(const Block& block);
  void emit_loop(Expr counter, llvm::Value* begin, llvm::Value* end, const Block& block);

 protected:
  /// A barrier or a prefetch is nothing here: only some machines have a use for them.
  virtual void emit(const Stmt& stmt);
  /// How often a loop with this body goes round, as branch weights, or null.
  virtual llvm::MDNode* loop_weights(const Block&) { return nullptr; }

 private:
  void emit_repeat(const Stmt& stmt);
};

}  // namespace ingot
