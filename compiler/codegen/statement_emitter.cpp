#include "compiler/codegen/statement_emitter.hpp"

namespace ingot {

using llvm::Value;

void StatementEmitter::emit_block(const Block& block) {
  for (const Stmt& stmt : block) {
    begin_statement();
    emit(stmt);
  }
}

void StatementEmitter::emit(const Stmt& stmt) {
  switch (stmt.kind) {
    case Stmt::Kind::let:
    case Stmt::Kind::assign: {
      Value* value = evaluate(stmt.value, stmt.target->lanes);
      if (stmt.kind == Stmt::Kind::let) declare(stmt.target);
      return assign(stmt.target, value);
    }
    case Stmt::Kind::store: return store(stmt.target, stmt.value);
    case Stmt::Kind::prefetch:
    case Stmt::Kind::barrier:
    case Stmt::Kind::await:
    case Stmt::Kind::follow: return;
    case Stmt::Kind::async: return emit_block(stmt.body);
    case Stmt::Kind::loop:
      return emit_loop(stmt.target, builder_.getInt64(0), evaluate(stmt.target[0]), stmt.body);
    case Stmt::Kind::repeat: return emit_repeat(stmt);
    case Stmt::Kind::branch:
      return if_else(
          evaluate(stmt.value), [&] { emit_block(stmt.body); }, [&] { emit_block(stmt.otherwise); });
  }
}

void StatementEmitter::emit_loop(Expr counter, Value* begin, Value* end, const Block& block) {
  llvm::BasicBlock* before = builder_.GetInsertBlock();
  llvm::BasicBlock* body = new_block();
  llvm::BasicBlock* after = new_block();
  builder_.CreateCondBr(builder_.CreateICmpSLT(begin, end), body, after);
  builder_.SetInsertPoint(body);
  llvm::PHINode* index = builder_.CreatePHI(builder_.getInt64Ty(), 2, counter->name);
  index->addIncoming(begin, before);
  bind(counter, index);
  emit_block(block);
  Value* next = builder_.CreateAdd(index, builder_.getInt64(1), "", true, true);
  index->addIncoming(next, builder_.GetInsertBlock());
  builder_.CreateCondBr(builder_.CreateICmpNE(next, end), body, after, loop_weights(block));
  builder_.SetInsertPoint(after);
}

void StatementEmitter::emit_repeat(const Stmt& stmt) {
  llvm::BasicBlock* test = new_block();
  llvm::BasicBlock* body = new_block();
  llvm::BasicBlock* after = new_block();
  builder_.CreateBr(test);
  builder_.SetInsertPoint(test);
  builder_.CreateCondBr(evaluate(stmt.value), body, after);
  builder_.SetInsertPoint(body);
  emit_block(stmt.body);
  builder_.CreateBr(test);
  builder_.SetInsertPoint(after);
}

}  // namespace ingot
