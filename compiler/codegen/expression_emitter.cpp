#include "compiler/codegen/expression_emitter.hpp"

#include <llvm/IR/Module.h>

#include "compiler/expr/print.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

using llvm::Value;

constexpr int64_t widest_load_bytes = 1024;

llvm::Align alignment_of(Expr place) { return llvm::Align(size_of(place.dtype())); }

bool is_contiguous(Expr offset) { return offset.is(Op::ramp) && offset[1] == 1; }

}  // namespace

ExpressionEmitter::ExpressionEmitter(llvm::IRBuilder<>& builder)
    : builder_(builder), arithmetic_(builder), status_(allocate(builder.getInt32Ty(), 1)) {
  builder_.CreateStore(builder_.getInt32(0), status_);
}

llvm::AllocaInst* ExpressionEmitter::allocate(llvm::Type* type, int64_t count) {
  llvm::BasicBlock& entry = builder_.GetInsertBlock()->getParent()->getEntryBlock();
  return llvm::IRBuilder<>(&entry, entry.begin())
      .CreateAlloca(count == 1 ? type : llvm::ArrayType::get(type, count));
}

void ExpressionEmitter::declare(Expr variable) {
  slots_[variable] = allocate(arithmetic_.type_of(variable.dtype(), variable->lanes), 1);
}

llvm::Type* ExpressionEmitter::memory_type(DType dtype, int lanes) const {
  return arithmetic_.type_of(dtype == DType::boolean ? DType::uint8 : dtype, lanes);
}

Value* ExpressionEmitter::evaluate(Expr expr) {
  if (const auto found = evaluated_.find(expr); found != evaluated_.end()) return found->second;
  Value* value = emit(expr);
  evaluated_.emplace(expr, value);
  return value;
}

Value* ExpressionEmitter::evaluate(Expr expr, int lanes) {
  Value* value = evaluate(expr);
  return expr->lanes == lanes ? value : builder_.CreateVectorSplat(lanes, value);
}

Value* ExpressionEmitter::emit(Expr expr) {
  const int lanes = expr->lanes;
  switch (expr->op) {
    case Op::constant: return arithmetic_.constant(expr);
    case Op::size:
    case Op::counter:
    case Op::variable:
      if (const auto slot = slots_.find(expr); slot != slots_.end()) {
        return builder_.CreateLoad(slot->second->getAllocatedType(), slot->second);
      }
      if (!bound_.contains(expr)) bug(to_text(expr) + " is used where it has no value");
      return bound_.at(expr);
    case Op::load: {
      Value* value = load(expr);
      return expr.dtype() == DType::boolean ? builder_.CreateIsNotNull(value) : value;
    }
    case Op::splat: return evaluate(expr[0], lanes);
    case Op::ramp: {
      Value* steps = builder_.CreateMul(evaluate(expr[1], lanes),
                                        builder_.CreateStepVector(arithmetic_.type_of(DType::index, lanes)));
      return builder_.CreateAdd(evaluate(expr[0], lanes), steps);
    }
    case Op::reduce_lanes:
      return arithmetic_.combine_lanes(expr->combiner(), expr.dtype(), evaluate(expr[0]));
    case Op::check: {
      Value* holds = evaluate(reduce_lanes(Op::min, expr[0]));
      builder_.CreateStore(builder_.CreateSelect(holds, status(), builder_.getInt32(expr->payload.integer)),
                           status_);
      return evaluate(expr[1], lanes);
    }
    default: break;
  }
  invariant(is_arithmetic(expr->op), "a graph-level expression has reached code generation");
  if (Value* mask = compare_with_ramp(expr)) return mask;
  std::vector<Value*> operands;
  for (const Expr operand : expr->operands) operands.push_back(evaluate(operand, lanes));
  return arithmetic_.apply(expr, operands);
}

/// Lane numbers are small, so a mask for the edge of a loop needs no vectors of 64-bit indices.
Value* ExpressionEmitter::compare_with_ramp(Expr expr) {
  if (!is_comparison(expr->op)) return nullptr;
  const size_t side = is_contiguous(expr[0]) ? 0 : 1;
  const Expr limit = expr[1 - side];
  if (!is_contiguous(expr[side]) || limit->lanes != 1 || limit->bounds.low < -largest_size) return nullptr;
  const int lanes = expr->lanes;
  Exprs narrow(2, cast(DType::int32, clamp(limit - expr[side][0], -1, lanes)));
  narrow[side] = cast(DType::int32, ramp(0, 1, lanes));
  return evaluate(make(expr->op, narrow));
}

Value* ExpressionEmitter::address(Expr place, Value* offset) {
  return builder_.CreateGEP(memory_type(place.dtype(), 1), buffers_.at(place->name), offset);
}

Value* ExpressionEmitter::zeros() {
  auto* type = llvm::ArrayType::get(builder_.getInt8Ty(), widest_load_bytes);
  auto* global = llvm::cast<llvm::GlobalVariable>(
      builder_.GetInsertBlock()->getModule()->getOrInsertGlobal("zeros", type));
  global->setInitializer(llvm::Constant::getNullValue(type));
  global->setConstant(true);
  global->setLinkage(llvm::GlobalValue::PrivateLinkage);
  global->setAlignment(llvm::Align(64));
  return global;
}

Value* ExpressionEmitter::load_contiguous(Expr place, Value* offset, int lanes) {
  llvm::Type* type = memory_type(place.dtype(), lanes);
  Value* from = address(place, offset);
  const Expr mask = place[1];
  if (mask->lanes > 1) {
    return builder_.CreateMaskedLoad(type, from, alignment_of(place), evaluate(mask),
                                     llvm::Constant::getNullValue(type));
  }
  // Choosing the address costs less than a branch or a mask would.
  invariant(lanes * size_of(place.dtype()) <= widest_load_bytes, "a vector is too wide");
  if (mask != true) from = builder_.CreateSelect(evaluate(mask), from, zeros());
  return builder_.CreateAlignedLoad(type, from, alignment_of(place));
}

Value* ExpressionEmitter::load(Expr place) {
  const Expr offset = place[0];
  const int lanes = place->lanes;
  if (lanes == 1) return load_contiguous(place, evaluate(offset), 1);
  if (is_contiguous(offset)) return load_contiguous(place, evaluate(offset[0]), lanes);

  llvm::Type* type = memory_type(place.dtype(), lanes);
  Value* offsets = evaluate(offset, lanes);
  Value* mask = evaluate(place[1], lanes);
  const auto gather = [&] {
    return builder_.CreateMaskedGather(type, address(place, offsets), alignment_of(place), mask,
                                       llvm::Constant::getNullValue(type));
  };
  if (!offset.is(Op::ramp) || offset[1].is(Op::constant)) return gather();
  // A stride that is only known at run time is usually 1: it comes from a broadcast that may not happen.
  Value* base = evaluate(offset[0]);
  return branch(evaluate(eq(offset[1], 1)), [&] { return load_contiguous(place, base, lanes); }, gather);
}

void ExpressionEmitter::store(Expr place, Expr value) {
  const int lanes = std::max(place->lanes, value->lanes);
  Value* data = evaluate(value, lanes);
  if (value.dtype() == DType::boolean) data = builder_.CreateZExt(data, memory_type(DType::boolean, lanes));
  const Expr offset = place[0];
  const Expr mask = place[1];
  if (lanes > 1 && !is_contiguous(offset)) {
    Value* addresses = address(place, evaluate(offset, lanes));
    builder_.CreateMaskedScatter(data, addresses, alignment_of(place), evaluate(mask, lanes));
    return;
  }
  Value* to = address(place, evaluate(lanes > 1 ? offset[0] : offset));
  if (mask == true) {
    builder_.CreateAlignedStore(data, to, alignment_of(place));
  } else if (lanes > 1) {
    builder_.CreateMaskedStore(data, to, alignment_of(place), evaluate(mask, lanes));
  } else {
    Value* elsewhere = allocate(data->getType(), 1);
    builder_.CreateAlignedStore(data, builder_.CreateSelect(evaluate(mask), to, elsewhere),
                                alignment_of(place));
  }
}

void ExpressionEmitter::prefetch(Expr place) {
  constexpr int for_reading = 0;
  constexpr int into_second_level = 2;
  constexpr int as_data = 1;
  builder_.CreateIntrinsic(llvm::Intrinsic::prefetch, {builder_.getPtrTy()},
                           {address(place, evaluate(place[0])), builder_.getInt32(for_reading),
                            builder_.getInt32(into_second_level), builder_.getInt32(as_data)});
}

Value* ExpressionEmitter::branch(Value* condition, llvm::function_ref<Value*()> then,
                                 llvm::function_ref<Value*()> otherwise) {
  const auto new_block = [&] {
    return llvm::BasicBlock::Create(builder_.getContext(), "", builder_.GetInsertBlock()->getParent());
  };
  std::array<llvm::BasicBlock*, 2> blocks{new_block(), new_block()};
  llvm::BasicBlock* after = new_block();
  builder_.CreateCondBr(condition, blocks[0], blocks[1]);
  std::array<Value*, 2> values{};
  for (size_t side = 0; side < 2; ++side) {
    builder_.SetInsertPoint(blocks[side]);
    values[side] = side == 0 ? then() : otherwise();
    blocks[side] = builder_.GetInsertBlock();
    builder_.CreateBr(after);
  }
  builder_.SetInsertPoint(after);
  if (values[0] == nullptr) return nullptr;
  llvm::PHINode* result = builder_.CreatePHI(values[0]->getType(), 2);
  for (size_t side = 0; side < 2; ++side) result->addIncoming(values[side], blocks[side]);
  return result;
}

}  // namespace ingot
