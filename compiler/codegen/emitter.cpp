#include "compiler/codegen/emitter.hpp"

#include "compiler/codegen/arithmetic.hpp"
#include "compiler/ir/expr/expansions.hpp"
#include "compiler/ir/expr/print.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
using llvm::Value;

Emitter::Emitter(llvm::IRBuilder<>& builder) : builder_(builder), status_(allocate(builder.getInt32Ty(), 1)) {
  builder_.CreateStore(builder_.getInt32(0), status_);
}

llvm::AllocaInst* Emitter::allocate(llvm::Type* type, int64_t count) {
  llvm::BasicBlock& entry = builder_.GetInsertBlock()->getParent()->getEntryBlock();
  return llvm::IRBuilder<>(&entry, entry.begin())
      .CreateAlloca(count == 1 ? type : llvm::ArrayType::get(type, count));
}

llvm::Type* Emitter::memory_type(DType dtype, int lanes) const {
  return llvm_type(builder_, dtype == DType::boolean ? DType::uint8 : dtype, lanes);
}

Value* Emitter::evaluate(Expr expr) {
  if (const auto found = evaluated_.find(expr); found != evaluated_.end()) return found->second;
  Value* value = compute(expr);
  evaluated_.emplace(expr, value);
  return value;
}

Value* Emitter::evaluate(Expr expr, int lanes) {
  Value* value = evaluate(expr);
  return expr->lanes == lanes ? value : builder_.CreateVectorSplat(lanes, value);
}

Value* Emitter::compute(Expr expr) {
  const int lanes = expr->lanes;
  switch (expr->op) {
    case Op::constant: return llvm_constant(builder_, expr);
    case Op::size:
    case Op::counter:
    case Op::variable:
      if (!values_.contains(expr)) bug(to_text(expr) + " is used where it has no value");
      if (auto* slot = llvm::dyn_cast<llvm::AllocaInst>(values_.at(expr)))
        return builder_.CreateLoad(slot->getAllocatedType(), slot);
      return values_.at(expr);
    case Op::load: {
      Value* value = load(expr);
      return expr.dtype() == DType::boolean ? builder_.CreateIsNotNull(value) : value;
    }
    case Op::splat: return evaluate(expr[0], lanes);
    case Op::ramp: {
      Value* steps = builder_.CreateMul(evaluate(expr[1], lanes),
                                        builder_.CreateStepVector(llvm_type(builder_, DType::index, lanes)));
      return builder_.CreateAdd(evaluate(expr[0], lanes), steps);
    }
    case Op::reduce_lanes: return combine_lanes(builder_, expr->combiner(), expr.dtype(), evaluate(expr[0]));
    case Op::pick: {
      std::vector<int> numbers(lanes);
      for (int lane = 0; lane < lanes; ++lane)
        numbers[lane] = static_cast<int>(expr[2 + lane]->payload.integer);
      Value* first = evaluate(expr[0]);
      return builder_.CreateShuffleVector(first, evaluate(expr[1]), numbers);
    }
    case Op::regroup:
      return builder_.CreateBitCast(evaluate(expr[0]), llvm_type(builder_, expr.dtype(), lanes));
    case Op::dot: return evaluate(expanded_dot(expr), lanes);
    case Op::check: {
      Value* holds = evaluate(reduce_lanes(Op::min, expr[0]));
      builder_.CreateStore(builder_.CreateSelect(holds, status(), builder_.getInt32(expr->payload.integer)),
                           status_);
      return evaluate(expr[1], lanes);
    }
    default: break;
  }
  invariant(is_arithmetic(expr->op), "a graph-level expression has reached code generation");

  std::vector<Value*> operands;
  for (const Expr operand : expr->operands) operands.push_back(evaluate(operand, lanes));
  return emit_arithmetic(builder_, expr, operands);
}

Value* Emitter::address(Expr place, Value* offset) {
  return builder_.CreateGEP(memory_type(place.dtype(), 1), buffers_.at(place->name), offset);
}

void Emitter::store(Expr place, Expr value) {
  const int lanes = std::max(place->lanes, value->lanes);
  Value* data = evaluate(value, lanes);
  if (value.dtype() == DType::boolean) data = builder_.CreateZExt(data, memory_type(DType::boolean, lanes));
  write(place, data, lanes);
}

llvm::BasicBlock* Emitter::new_block() {
  return llvm::BasicBlock::Create(builder_.getContext(), "", builder_.GetInsertBlock()->getParent());
}

void Emitter::if_else(Value* condition, llvm::function_ref<void()> then,
                      llvm::function_ref<void()> otherwise) {
  const std::array sides{std::pair(new_block(), then), std::pair(new_block(), otherwise)};
  llvm::BasicBlock* after = new_block();
  builder_.CreateCondBr(condition, sides[0].first, sides[1].first);
  for (const auto& [block, emit] : sides) {
    builder_.SetInsertPoint(block);
    if (emit) emit();
    builder_.CreateBr(after);
  }
  builder_.SetInsertPoint(after);
}

Value* Emitter::branch(Value* condition, llvm::function_ref<Value*()> then,
                       llvm::function_ref<Value*()> otherwise) {
  std::vector<std::pair<Value*, llvm::BasicBlock*>> incoming;
  const auto record = [&](Value* value) { incoming.emplace_back(value, builder_.GetInsertBlock()); };
  if_else(condition, [&] { record(then()); }, [&] { record(otherwise()); });
  llvm::PHINode* result = builder_.CreatePHI(incoming[0].first->getType(), 2);
  for (const auto& [value, block] : incoming) result->addIncoming(value, block);
  return result;
}

void Emitter::emit_block(const Block& block) {
  for (const Stmt& stmt : block) {
    evaluated_.clear();  // the statement before may have changed them
    emit(stmt);
  }
}

void Emitter::emit(const Stmt& stmt) {
  switch (stmt.kind) {
    case Stmt::Kind::let:
    case Stmt::Kind::assign: {
      Value* value = evaluate(stmt.value, stmt.target->lanes);
      if (stmt.kind == Stmt::Kind::let) bind(stmt.target, allocate(value->getType(), 1));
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

void Emitter::emit_loop(Expr counter, Value* begin, Value* end, const Block& block) {
  llvm::BasicBlock* before = builder_.GetInsertBlock();
  llvm::BasicBlock* body = new_block();
  llvm::BasicBlock* after = new_block();
  builder_.CreateCondBr(builder_.CreateICmpSLT(begin, end), body, after);
  builder_.SetInsertPoint(body);
  llvm::PHINode* index = builder_.CreatePHI(end->getType(), 2, counter->name);
  index->addIncoming(begin, before);
  bind(counter, builder_.CreateZExt(index, builder_.getInt64Ty()));
  emit_block(block);
  Value* next = builder_.CreateAdd(index, llvm::ConstantInt::get(end->getType(), 1), "", true, true);
  index->addIncoming(next, builder_.GetInsertBlock());
  builder_.CreateCondBr(builder_.CreateICmpNE(next, end), body, after, loop_weights(block));
  builder_.SetInsertPoint(after);
}

void Emitter::emit_repeat(const Stmt& stmt) {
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
