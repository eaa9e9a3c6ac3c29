#include "compiler/codegen/arithmetic.hpp"

#include <llvm/IR/Module.h>

#include <numeric>

#include "compiler/support/error.hpp"

namespace ingot {
namespace {

using Builder = llvm::IRBuilder<>;
using llvm::ConstantInt;
using llvm::Value;
namespace intrinsic = llvm::Intrinsic;

Value* like(Value* shape, int64_t number) { return ConstantInt::get(shape->getType(), number, true); }

llvm::CmpInst::Predicate predicate_of(Op op, DType dtype) {
  using Cmp = llvm::CmpInst;
  switch (op) {
    case Op::eq: return is_float(dtype) ? Cmp::FCMP_OEQ : Cmp::ICMP_EQ;
    case Op::ne: return is_float(dtype) ? Cmp::FCMP_UNE : Cmp::ICMP_NE;
    case Op::lt: return is_float(dtype) ? Cmp::FCMP_OLT : is_signed(dtype) ? Cmp::ICMP_SLT : Cmp::ICMP_ULT;
    default: return is_float(dtype) ? Cmp::FCMP_OLE : is_signed(dtype) ? Cmp::ICMP_SLE : Cmp::ICMP_ULE;
  }
}

/// `op` is add, mul, min or max.
Value* combine(Builder& builder, Op op, DType dtype, Value* a, Value* b) {
  if (op == Op::add) return is_float(dtype) ? builder.CreateFAdd(a, b) : builder.CreateAdd(a, b);
  if (op == Op::mul) return is_float(dtype) ? builder.CreateFMul(a, b) : builder.CreateMul(a, b);
  if (!is_float(dtype)) {
    const auto if_signed = op == Op::min ? intrinsic::smin : intrinsic::smax;
    const auto if_unsigned = op == Op::min ? intrinsic::umin : intrinsic::umax;
    return builder.CreateBinaryIntrinsic(is_signed(dtype) ? if_signed : if_unsigned, a, b);
  }
  // x86's instruction gives its second operand if either is NaN. When the first is a constant, that is all it
  // takes.
  if (llvm::isa<llvm::Constant>(b)) std::swap(a, b);
  Value* chosen =
      builder.CreateSelect(op == Op::min ? builder.CreateFCmpOLT(a, b) : builder.CreateFCmpOGT(a, b), a, b);
  // LLVM would join the two selects, and no longer find that instruction.
  if (!llvm::isa<llvm::Constant>(a)) chosen = builder.CreateFreeze(chosen);
  return builder.CreateSelect(builder.CreateFCmpUNO(a, a), a, chosen);
}

Value* divide(Builder& builder, Expr expr, Value* a, Value* b) {
  const bool is_index = expr.dtype() == DType::index;
  const bool is_nonnegative =
      is_unsigned(expr.dtype()) || (is_index && expr[0]->bounds.low >= 0 && expr[1]->bounds.low >= 0);
  Value* zero = like(a, 0);
  // The divisors that would trap are never given to the instruction, not even in a lane that is masked off.
  Value* is_zero = builder.CreateICmpEQ(b, zero);
  if (is_nonnegative) {
    Value* safe = llvm::isa<llvm::Constant>(b) && expr[1]->bounds.low > 0
                      ? b
                      : builder.CreateBinaryIntrinsic(intrinsic::umax, b, like(a, 1));
    return expr.is(Op::mod) ? builder.CreateURem(a, safe)
                            : builder.CreateSelect(is_zero, zero, builder.CreateUDiv(a, safe));
  }
  Value* is_minus_one = builder.CreateICmpEQ(b, like(a, -1));
  Value* safe = builder.CreateSelect(builder.CreateOr(is_zero, is_minus_one), like(a, 1), b);
  Value* quotient = builder.CreateSDiv(a, safe);
  Value* remainder = builder.CreateSRem(a, safe);
  if (is_index) {
    Value* rounded_up = builder.CreateAnd(builder.CreateICmpNE(remainder, zero),
                                          builder.CreateICmpSLT(builder.CreateXor(remainder, safe), zero));
    quotient = builder.CreateSelect(rounded_up, builder.CreateSub(quotient, like(a, 1)), quotient);
    remainder = builder.CreateSelect(rounded_up, builder.CreateAdd(remainder, safe), remainder);
  }
  if (expr.is(Op::mod)) return remainder;
  return builder.CreateSelect(is_zero, zero,
                              builder.CreateSelect(is_minus_one, builder.CreateNeg(a), quotient));
}

Value* shift(Builder& builder, Expr expr, Value* a, Value* b) {
  Value* most = like(a, a->getType()->getScalarSizeInBits() - 1);
  Value* fits = builder.CreateICmpULE(b, most);
  Value* count = builder.CreateSelect(fits, b, most);
  if (expr.is(Op::shift_right) && is_signed(expr.dtype())) return builder.CreateAShr(a, count);
  return builder.CreateSelect(
      fits, expr.is(Op::shift_left) ? builder.CreateShl(a, count) : builder.CreateLShr(a, count), like(a, 0));
}

Value* convert(Builder& builder, Value* value, DType from, DType to, int lanes) {
  llvm::Type* type = llvm_type(builder, to, lanes);
  llvm::Type* half = type->getWithNewType(builder.getHalfTy());
  if (from == DType::float16) return builder.CreateFPExt(builder.CreateBitCast(value, half), type);
  if (to == DType::float16) return builder.CreateBitCast(builder.CreateFPTrunc(value, half), type);
  if (to == DType::boolean) {
    return builder.CreateCmp(predicate_of(Op::ne, from), value,
                             llvm::Constant::getNullValue(value->getType()));
  }
  if (!is_float(from)) {
    if (!is_float(to)) return builder.CreateIntCast(value, type, is_signed(from));
    return is_signed(from) ? builder.CreateSIToFP(value, type) : builder.CreateUIToFP(value, type);
  }
  if (is_float(to)) return builder.CreateFPCast(value, type);
  // A narrow type wraps, as in NumPy. Past int64 the result is some number, never poison.
  llvm::Type* wide =
      llvm_type(builder, size_of(to) < 4 || to == DType::int32 ? DType::int32 : DType::int64, lanes);
  Value* whole = to == DType::uint64 ? builder.CreateFPToUI(value, wide) : builder.CreateFPToSI(value, wide);
  return builder.CreateTrunc(builder.CreateFreeze(whole), type);
}

Value* call_library(Builder& builder, Expr expr, const std::vector<Value*>& x) {
  invariant(is_library_function(expr->op), "not a function of floats");
  llvm::Type* scalar = llvm_type(builder, expr.dtype(), 1);
  const std::string name = fmt::format("{}{}", name_of(expr->op), expr.dtype() == DType::float32 ? "f" : "");
  auto* type = llvm::FunctionType::get(scalar, std::vector(x.size(), scalar), false);
  const llvm::FunctionCallee function =
      builder.GetInsertBlock()->getModule()->getOrInsertFunction(name, type);
  Value* result = x[0];
  for (int lane = 0; lane < expr->lanes; ++lane) {
    std::vector<Value*> arguments = x;
    if (expr->lanes > 1) {
      for (Value*& argument : arguments) argument = builder.CreateExtractElement(argument, lane);
    }
    llvm::CallInst* call = builder.CreateCall(function, arguments);
    call->setDoesNotAccessMemory();  // nothing reads errno
    call->setDoesNotThrow();
    result = expr->lanes == 1 ? call : builder.CreateInsertElement(result, call, lane);
  }
  return result;
}

Value* on_floats(Builder& builder, Expr expr, const std::vector<Value*>& x) {
  switch (expr->op) {
    case Op::sub: return builder.CreateFSub(x[0], x[1]);
    case Op::div: return builder.CreateFDiv(x[0], x[1]);
    case Op::mod: return builder.CreateFRem(x[0], x[1]);
    case Op::neg: return builder.CreateFNeg(x[0]);
    case Op::fma: return builder.CreateIntrinsic(intrinsic::fmuladd, {x[0]->getType()}, x);
    case Op::abs: return builder.CreateUnaryIntrinsic(intrinsic::fabs, x[0]);
    case Op::sqrt: return builder.CreateUnaryIntrinsic(intrinsic::sqrt, x[0]);
    case Op::floor: return builder.CreateUnaryIntrinsic(intrinsic::floor, x[0]);
    case Op::ceil: return builder.CreateUnaryIntrinsic(intrinsic::ceil, x[0]);
    case Op::round: return builder.CreateUnaryIntrinsic(intrinsic::nearbyint, x[0]);
    default: return call_library(builder, expr, x);
  }
}

Value* on_integers(Builder& builder, Expr expr, const std::vector<Value*>& x) {
  switch (expr->op) {
    case Op::sub: return builder.CreateSub(x[0], x[1]);
    case Op::div:
    case Op::mod: return divide(builder, expr, x[0], x[1]);
    case Op::neg: return builder.CreateNeg(x[0]);
    case Op::abs:
      return is_signed(expr.dtype()) ? builder.CreateBinaryIntrinsic(intrinsic::abs, x[0], builder.getFalse())
                                     : x[0];
    case Op::fma: return builder.CreateAdd(builder.CreateMul(x[0], x[1]), x[2]);
    case Op::bit_and: return builder.CreateAnd(x[0], x[1]);
    case Op::bit_or: return builder.CreateOr(x[0], x[1]);
    case Op::bit_xor: return builder.CreateXor(x[0], x[1]);
    case Op::bit_not: return builder.CreateNot(x[0]);
    case Op::shift_left:
    case Op::shift_right: return shift(builder, expr, x[0], x[1]);
    default: bug(fmt::format("{} cannot be compiled", name_of(expr->op)));
  }
}

}  // namespace

llvm::Type* llvm_type(Builder& builder, DType dtype, int lanes) {
  llvm::Type* scalar = builder.getIntNTy(dtype == DType::boolean ? 1 : 8 * size_of(dtype));
  if (dtype == DType::float32) scalar = builder.getFloatTy();
  if (dtype == DType::float64) scalar = builder.getDoubleTy();
  return lanes == 1 ? scalar : llvm::FixedVectorType::get(scalar, lanes);
}

llvm::Constant* llvm_constant(Builder& builder, Expr expr) {
  const DType dtype = expr.dtype();
  if (is_half(dtype)) return builder.getInt16(reinterpret(expr->payload, dtype, DType::uint16).integer);
  if (is_float(dtype)) return llvm::ConstantFP::get(llvm_type(builder, dtype, 1), expr->payload.real());
  return ConstantInt::get(llvm_type(builder, dtype, 1), expr->payload.integer, is_signed(dtype));
}

Value* emit_arithmetic(Builder& builder, Expr expr, const std::vector<Value*>& x) {
  const DType from = expr[0].dtype();
  const DType to = expr.dtype();
  if (is_comparison(expr->op)) return builder.CreateCmp(predicate_of(expr->op, from), x[0], x[1]);
  switch (expr->op) {
    case Op::cast: return convert(builder, x[0], from, to, expr->lanes);
    case Op::bitcast:
      if (from == DType::boolean || to == DType::boolean)
        return convert(builder, x[0], from, to, expr->lanes);
      return builder.CreateBitCast(x[0], llvm_type(builder, to, expr->lanes));
    case Op::select: return builder.CreateSelect(x[0], x[1], x[2]);
    case Op::add:
    case Op::mul:
    case Op::min:
    case Op::max:
      return std::accumulate(x.begin() + 1, x.end(), x[0],
                             [&](Value* a, Value* b) { return combine(builder, expr->op, from, a, b); });
    default: return is_float(from) ? on_floats(builder, expr, x) : on_integers(builder, expr, x);
  }
}

Value* combine_lanes(Builder& builder, Op combiner, DType dtype, Value* vector) {
  if (dtype == DType::boolean) {
    return combiner == Op::min ? builder.CreateAndReduce(vector) : builder.CreateOrReduce(vector);
  }
  auto lanes = static_cast<int>(llvm::cast<llvm::FixedVectorType>(vector->getType())->getNumElements());
  for (; lanes % 2 == 0 && lanes > 2; lanes /= 2) {
    std::vector<int> low;
    std::vector<int> high;
    for (int lane = 0; lane < lanes; ++lane) (lane < lanes / 2 ? low : high).push_back(lane);
    Value* first = builder.CreateShuffleVector(vector, low);
    vector = combine(builder, combiner, dtype, first, builder.CreateShuffleVector(vector, high));
  }
  Value* total = builder.CreateExtractElement(vector, uint64_t{0});
  for (int lane = 1; lane < lanes; ++lane) {
    total = combine(builder, combiner, dtype, total, builder.CreateExtractElement(vector, lane));
  }
  return total;
}

}  // namespace ingot
