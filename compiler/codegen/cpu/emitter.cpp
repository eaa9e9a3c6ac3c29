#include "compiler/codegen/cpu/emitter.hpp"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>

#include <algorithm>
#include <bit>

#include "compiler/support/error.hpp"
#include "compiler/target/integer_products.hpp"
#include "compiler/target/scalar_cores.hpp"

namespace ingot {
namespace {

using llvm::Value;

/// Of the constant that a load reads if it is masked off.
int64_t zeros_bytes(const Target& target) { return is_scalar(target) ? 8 : target.prefers_size ? 64 : 1024; }

llvm::Align alignment_of(Expr place) { return llvm::Align(size_of(place.dtype())); }

bool is_contiguous(Expr offset) { return offset.is(Op::ramp) && offset[1] == 1; }

/// LLVM pads a gather to a power of two and then splits it into registers. On x86, a piece that is all
/// padding may get one register for its indices and its result, which is an illegal instruction. These have
/// no such piece.
Value* gather_in_pieces(llvm::IRBuilder<>& builder, llvm::Type* element, Value* addresses,
                        llvm::Align alignment, Value* mask) {
  constexpr unsigned most_padded_lanes = 8;
  const unsigned lanes = llvm::cast<llvm::FixedVectorType>(mask->getType())->getNumElements();
  Value* result = nullptr;
  for (unsigned first = 0; first < lanes;) {
    const unsigned left = lanes - first;
    const unsigned count = left <= most_padded_lanes ? left : std::bit_floor(left);
    const auto piece_of = [&](Value* whole) {
      return count == lanes ? whole
                            : builder.CreateShuffleVector(whole, llvm::createSequentialMask(first, count, 0));
    };
    llvm::Type* type = llvm::FixedVectorType::get(element, count);
    Value* piece = builder.CreateMaskedGather(type, piece_of(addresses), alignment, piece_of(mask),
                                              llvm::Constant::getNullValue(type));
    result = first == 0 ? piece : llvm::concatenateVectors(builder, {result, piece});
    first += count;
  }
  return result;
}

}  // namespace

void CpuEmitter::emit(const Stmt& stmt) {
  // There is no prefetch, and the engine chooses the registers.
  if (target_.arch == "wasm32") return Emitter::emit(stmt);
  if (stmt.kind == Stmt::Kind::prefetch) return prefetch(stmt.target);
  if (is_scalar(target_) && stmt.kind == Stmt::Kind::loop && emit_short_loop(stmt)) return;
  if (is_tile_step(stmt)) return assign(stmt.target, pinned(stmt.value));
  Emitter::emit(stmt);
}

Value* CpuEmitter::compute(Expr expr) {
  if (Value* special = is_scalar(target_) ? on_scalar_core(expr) : nullptr) return special;
  if (Value* own = calls_libm_ ? nullptr : without_libm(expr)) return own;
  if (expr.is(Op::cast) && expr[0].dtype() == DType::float16) return widened_half(expr);
  Value* special = expr.is(Op::dot)                       ? dot_product(expr)
                   : expr.is(Op::cast)                    ? rounding_cast(expr)
                   : expr.is(Op::div) || expr.is(Op::mod) ? narrow_division(expr)
                                                          : compare_with_ramp(expr);
  return special != nullptr ? special : Emitter::compute(expr);
}

Value* CpuEmitter::dot_product(Expr expr) {
  const auto matrices = as_matrix_dot(expr);
  if (const auto instruction = matrices ? matrix_instruction(target_, *matrices) : std::nullopt) {
    Value* sums = evaluate(matrices->sums, expr->lanes);
    Value* rows = evaluate(matrices->rows);
    return builder_.CreateIntrinsic(*instruction, {sums->getType(), rows->getType()},
                                    {sums, rows, evaluate(matrices->columns)});
  }
  const auto factors = static_cast<int>(expr->lanes * size_of(expr.dtype()) / size_of(expr[0].dtype()));
  return native_dot(builder_, target_, expr,
                    {evaluate(expr[0], factors), evaluate(expr[1], factors), evaluate(expr[2], expr->lanes)});
}

/// x86 rounds and converts in one instruction.
Value* CpuEmitter::rounding_cast(Expr expr) {
  const bool fits = target_.arch == "x86_64" && expr.dtype() == DType::int32 && expr[0].is(Op::round) &&
                    expr[0].dtype() == DType::float32 && std::has_single_bit(unsigned(expr->lanes)) &&
                    expr->lanes >= 4;
  if (!fits) return nullptr;
  Value* real = evaluate(expr[0][0]);
  return builder_.CreateIntrinsic(llvm::Intrinsic::lrint,
                                  {memory_type(DType::int32, expr->lanes), real->getType()}, {real});
}

/// LLVM guesses how hot a loop is from its depth, and would spill a tile to keep an epilogue's constants.
llvm::MDNode* CpuEmitter::loop_weights(const Block& body) {
  const bool is_tile = std::ranges::any_of(body, [&](const Stmt& stmt) { return is_tile_step(stmt); });
  return llvm::MDBuilder(builder_.getContext()).createBranchWeights(is_tile ? 1 << 16 : 8, 1);
}

bool CpuEmitter::is_tile_step(const Stmt& stmt) const {
  if (stmt.kind != Stmt::Kind::assign) return false;
  const Expr sum = stmt.target;
  if (is_scalar(target_)) return stmt.value.is(Op::dot) && stmt.value[2] == sum && sum->lanes == 1;
  if (const auto matrices = as_matrix_dot(stmt.value)) return matrices->sums == sum;
  if (stmt.value.is(Op::dot)) {
    return stmt.value[2] == sum && sum->lanes * size_of(sum.dtype()) == integer_register_bytes(target_);
  }
  return stmt.value.is(Op::fma) && stmt.value[2] == sum &&
         sum->lanes * size_of(sum.dtype()) == target_.lanes * size_of(DType::float32);
}

/// A tile fills the registers exactly, in the order in which it is written. LLVM would start loads early
/// and spill, to hide latencies that the core hides by itself. An empty instruction that it may not move
/// stops that. It also reads factors that the step computes, or the sum would move into their registers.
Value* CpuEmitter::pinned(Expr step) {
  const std::string vector = target_.arch == "x86_64" ? "v" : is_scalar(target_) ? "r" : "w";
  std::string constraints = "=" + vector + ",0";
  std::vector operands{evaluate(step)};
  for (const Expr factor : {step[0], step[1]}) {
    if (!step.is(Op::fma) || !(factor.is(Op::add) || factor.is(Op::sub))) continue;
    operands.push_back(evaluate(factor, step->lanes));
    constraints += "," + vector;
  }
  llvm::Type* sum = operands[0]->getType();
  auto* type = llvm::FunctionType::get(sum, std::vector(operands.size(), sum), false);
  llvm::CallInst* call = builder_.CreateCall(llvm::InlineAsm::get(type, "", constraints, true), operands);
  call->setOnlyAccessesInaccessibleMemory();
  call->setDoesNotThrow();
  call->addFnAttr(llvm::Attribute::WillReturn);
  return call;
}

/// Lane numbers are small, so a mask for the edge of a loop needs no vectors of 64-bit indices.
Value* CpuEmitter::compare_with_ramp(Expr expr) {
  if (!is_comparison(expr->op)) return nullptr;
  const size_t side = is_contiguous(expr[0]) ? 0 : 1;
  const Expr limit = expr[1 - side];
  if (!is_contiguous(expr[side]) || limit->lanes != 1 || limit->bounds.low < -largest_size) return nullptr;
  const int lanes = expr->lanes;
  Exprs narrow(2, cast(DType::int32, clamp(limit - expr[side][0], -1, lanes)));
  narrow[side] = cast(DType::int32, ramp(0, 1, lanes));
  return evaluate(make(expr->op, narrow));
}

Value* CpuEmitter::zeros() {
  auto* type = llvm::ArrayType::get(builder_.getInt8Ty(), zeros_bytes(target_));
  auto* global = llvm::cast<llvm::GlobalVariable>(
      builder_.GetInsertBlock()->getModule()->getOrInsertGlobal("zeros", type));
  global->setInitializer(llvm::Constant::getNullValue(type));
  global->setConstant(true);
  global->setLinkage(llvm::GlobalValue::PrivateLinkage);
  global->setAlignment(llvm::Align(std::min<int64_t>(zeros_bytes(target_), 64)));
  return global;
}

Value* CpuEmitter::load_contiguous(Expr place, Value* offset, int lanes) {
  llvm::Type* type = memory_type(place.dtype(), lanes);
  Value* from = address(place, offset);
  const Expr mask = place[1];
  if (mask->lanes > 1) {
    return builder_.CreateMaskedLoad(type, from, alignment_of(place), evaluate(mask),
                                     llvm::Constant::getNullValue(type));
  }
  // Choosing the address costs less than a branch or a mask would.
  if (mask != true && lanes * size_of(place.dtype()) > zeros_bytes(target_)) {
    return branch(
        evaluate(mask), [&] { return builder_.CreateAlignedLoad(type, from, alignment_of(place)); },
        [&] { return llvm::Constant::getNullValue(type); });
  }
  if (mask != true) from = builder_.CreateSelect(evaluate(mask), from, zeros());
  return builder_.CreateAlignedLoad(type, from, alignment_of(place));
}

Value* CpuEmitter::load(Expr place) {
  const Expr offset = place[0];
  const int lanes = place->lanes;
  if (lanes == 1) return load_contiguous(place, evaluate(offset), 1);
  if (is_contiguous(offset)) return load_contiguous(place, evaluate(offset[0]), lanes);
  if (Value* entries = table_lookup(place)) return entries;

  llvm::Type* type = memory_type(place.dtype(), lanes);
  Value* offsets = evaluate(offset, lanes);
  Value* mask = evaluate(place[1], lanes);
  const auto gather = [&]() -> Value* {
    if (!offset.is(Op::ramp) || place[1] != true) {
      return gather_in_pieces(builder_, type->getScalarType(), address(place, offsets), alignment_of(place),
                              mask);
    }
    // With evenly spaced addresses, plain loads are as fast as a gather, and on many CPUs much faster.
    Value* vector = llvm::PoisonValue::get(type);
    Value* from = address(place, evaluate(offset[0]));
    for (int lane = 0; lane < lanes; ++lane) {
      Value* element = builder_.CreateAlignedLoad(type->getScalarType(), from, alignment_of(place));
      vector = builder_.CreateInsertElement(vector, element, lane);
      from = builder_.CreateGEP(type->getScalarType(), from, evaluate(offset[1]));
    }
    return vector;
  };
  if (!offset.is(Op::ramp) || offset[1].is(Op::constant)) return gather();
  // A stride that is only known at run time is usually 1: it comes from a broadcast that may not happen.
  Value* base = evaluate(offset[0]);
  return branch(evaluate(eq(offset[1], 1)), [&] { return load_contiguous(place, base, lanes); }, gather);
}

void CpuEmitter::write(Expr place, Value* data, int lanes) {
  const Expr offset = place[0];
  const Expr mask = place[1];
  if (offset.is(Op::ramp) && !is_contiguous(offset) && mask == true) {
    // A scatter is no faster where there is one, and elsewhere LLVM would take each lane's address out of a
    // vector.
    for (int lane = 0; lane < lanes; ++lane) {
      Value* to = address(place, evaluate(offset[0] + lane * offset[1]));
      builder_.CreateAlignedStore(builder_.CreateExtractElement(data, lane), to, alignment_of(place));
    }
    return;
  }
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

void CpuEmitter::prefetch(Expr place) {
  const int is_for_writing = outputs_.contains(place->name) ? 1 : 0;
  constexpr int into_second_level = 2;
  constexpr int as_data = 1;
  builder_.CreateIntrinsic(llvm::Intrinsic::prefetch, {builder_.getPtrTy()},
                           {address(place, evaluate(place[0])), builder_.getInt32(is_for_writing),
                            builder_.getInt32(into_second_level), builder_.getInt32(as_data)});
}

}  // namespace ingot
