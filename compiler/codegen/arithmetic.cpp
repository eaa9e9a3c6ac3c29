#include "compiler/codegen/arithmetic.hpp"

#include <llvm/IR/Module.h>

#include "compiler/support/error.hpp"

namespace ingot {
namespace {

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

}  // namespace

llvm::Type* Arithmetic::type_of(DType dtype, int lanes) const {
  llvm::Type* scalar = builder_.getIntNTy(dtype == DType::boolean ? 1 : 8 * size_of(dtype));
  if (dtype == DType::float32) scalar = builder_.getFloatTy();
  if (dtype == DType::float64) scalar = builder_.getDoubleTy();
  return lanes == 1 ? scalar : llvm::FixedVectorType::get(scalar, lanes);
}

llvm::Constant* Arithmetic::constant(Expr expr) const {
  const DType dtype = expr.dtype();
  if (is_half(dtype)) return builder_.getInt16(reinterpret(expr->payload, dtype, DType::uint16).integer);
  if (is_float(dtype)) return llvm::ConstantFP::get(type_of(dtype, 1), expr->payload.real());
  return ConstantInt::get(type_of(dtype, 1), expr->payload.integer, is_signed(dtype));
}

Value* Arithmetic::apply(Expr expr, const std::vector<Value*>& operands) {
  const DType dtype = expr[0].dtype();
  if (is_comparison(expr->op)) {
    return builder_.CreateCmp(predicate_of(expr->op, dtype), operands[0], operands[1]);
  }
  switch (expr->op) {
    case Op::cast: return convert(operands[0], dtype, expr.dtype(), expr->lanes);
    case Op::bitcast:
      if (dtype == DType::boolean || expr.dtype() == DType::boolean) {
        return convert(operands[0], dtype, expr.dtype(), expr->lanes);
      }
      return builder_.CreateBitCast(operands[0], type_of(expr.dtype(), expr->lanes));
    case Op::select: return builder_.CreateSelect(operands[0], operands[1], operands[2]);
    case Op::min:
    case Op::max: return extreme(expr->op, dtype, operands[0], operands[1]);
    default: return is_float(dtype) ? on_floats(expr, operands) : on_integers(expr, operands);
  }
}

Value* Arithmetic::on_floats(Expr expr, const std::vector<Value*>& x) {
  switch (expr->op) {
    case Op::add: return builder_.CreateFAdd(x[0], x[1]);
    case Op::sub: return builder_.CreateFSub(x[0], x[1]);
    case Op::mul: return builder_.CreateFMul(x[0], x[1]);
    case Op::div: return builder_.CreateFDiv(x[0], x[1]);
    case Op::mod: return builder_.CreateFRem(x[0], x[1]);
    case Op::neg: return builder_.CreateFNeg(x[0]);
    case Op::fma: return builder_.CreateIntrinsic(intrinsic::fmuladd, {x[0]->getType()}, x);
    case Op::abs: return builder_.CreateUnaryIntrinsic(intrinsic::fabs, x[0]);
    case Op::sqrt: return builder_.CreateUnaryIntrinsic(intrinsic::sqrt, x[0]);
    case Op::floor: return builder_.CreateUnaryIntrinsic(intrinsic::floor, x[0]);
    case Op::ceil: return builder_.CreateUnaryIntrinsic(intrinsic::ceil, x[0]);
    case Op::round: return builder_.CreateUnaryIntrinsic(intrinsic::nearbyint, x[0]);
    default: return call_library(expr, x);
  }
}

Value* Arithmetic::on_integers(Expr expr, const std::vector<Value*>& x) {
  Value* result = x[0];
  switch (expr->op) {
    case Op::add:
    case Op::mul:
      for (size_t i = 1; i < x.size(); ++i) {
        result = expr.is(Op::add) ? builder_.CreateAdd(result, x[i]) : builder_.CreateMul(result, x[i]);
      }
      return result;
    case Op::sub: return builder_.CreateSub(x[0], x[1]);
    case Op::div:
    case Op::mod: return divide(expr, x[0], x[1]);
    case Op::neg: return builder_.CreateNeg(x[0]);
    case Op::abs:
      return is_signed(expr.dtype())
                 ? builder_.CreateBinaryIntrinsic(intrinsic::abs, x[0], builder_.getFalse())
                 : x[0];
    case Op::fma: return builder_.CreateAdd(builder_.CreateMul(x[0], x[1]), x[2]);
    case Op::bit_and: return builder_.CreateAnd(x[0], x[1]);
    case Op::bit_or: return builder_.CreateOr(x[0], x[1]);
    case Op::bit_xor: return builder_.CreateXor(x[0], x[1]);
    case Op::bit_not: return builder_.CreateNot(x[0]);
    case Op::shift_left:
    case Op::shift_right: return shift(expr, x[0], x[1]);
    default: bug(fmt::format("{} cannot be compiled", name_of(expr->op)));
  }
}

Value* Arithmetic::extreme(Op op, DType dtype, Value* a, Value* b) {
  if (!is_float(dtype)) {
    const auto if_signed = op == Op::min ? intrinsic::smin : intrinsic::smax;
    return builder_.CreateBinaryIntrinsic(is_signed(dtype) ? if_signed
                                          : op == Op::min  ? intrinsic::umin
                                                           : intrinsic::umax,
                                          a, b);
  }
  // x86's instruction gives its second operand if either is NaN. When the first is a constant, that is all it
  // takes.
  if (llvm::isa<llvm::Constant>(b)) std::swap(a, b);
  Value* chosen = builder_.CreateSelect(
      op == Op::min ? builder_.CreateFCmpOLT(a, b) : builder_.CreateFCmpOGT(a, b), a, b);
  return builder_.CreateSelect(builder_.CreateFCmpUNO(a, a), a, chosen);
}

Value* Arithmetic::divide(Expr expr, Value* a, Value* b) {
  const bool is_index = expr.dtype() == DType::index;
  const bool is_natural =
      is_unsigned(expr.dtype()) || (is_index && expr[0]->bounds.low >= 0 && expr[1]->bounds.low >= 0);
  Value* zero = like(a, 0);
  // The divisors that would trap are never given to the instruction, not even in a lane that is masked off.
  Value* is_zero = builder_.CreateICmpEQ(b, zero);
  if (is_natural) {
    Value* safe = llvm::isa<llvm::Constant>(b) && expr[1]->bounds.low > 0
                      ? b
                      : builder_.CreateBinaryIntrinsic(intrinsic::umax, b, like(a, 1));
    return expr.is(Op::mod) ? builder_.CreateURem(a, safe)
                            : builder_.CreateSelect(is_zero, zero, builder_.CreateUDiv(a, safe));
  }
  Value* is_minus_one = builder_.CreateICmpEQ(b, like(a, -1));
  Value* safe = builder_.CreateSelect(builder_.CreateOr(is_zero, is_minus_one), like(a, 1), b);
  Value* quotient = builder_.CreateSDiv(a, safe);
  Value* remainder = builder_.CreateSRem(a, safe);
  if (is_index) {
    Value* rounded_up = builder_.CreateAnd(builder_.CreateICmpNE(remainder, zero),
                                           builder_.CreateICmpSLT(builder_.CreateXor(remainder, safe), zero));
    quotient = builder_.CreateSelect(rounded_up, builder_.CreateSub(quotient, like(a, 1)), quotient);
    remainder = builder_.CreateSelect(rounded_up, builder_.CreateAdd(remainder, safe), remainder);
  }
  if (expr.is(Op::mod)) return remainder;
  return builder_.CreateSelect(is_zero, zero,
                               builder_.CreateSelect(is_minus_one, builder_.CreateNeg(a), quotient));
}

Value* Arithmetic::shift(Expr expr, Value* a, Value* b) {
  Value* most = like(a, a->getType()->getScalarSizeInBits() - 1);
  Value* fits = builder_.CreateICmpULE(b, most);
  Value* count = builder_.CreateSelect(fits, b, most);
  if (expr.is(Op::shift_right) && is_signed(expr.dtype())) return builder_.CreateAShr(a, count);
  return builder_.CreateSelect(
      fits, expr.is(Op::shift_left) ? builder_.CreateShl(a, count) : builder_.CreateLShr(a, count),
      like(a, 0));
}

Value* Arithmetic::convert(Value* value, DType from, DType to, int lanes) {
  llvm::Type* type = type_of(to, lanes);
  llvm::Type* half = type->getWithNewType(builder_.getHalfTy());
  if (from == DType::float16) return builder_.CreateFPExt(builder_.CreateBitCast(value, half), type);
  if (to == DType::float16) return builder_.CreateBitCast(builder_.CreateFPTrunc(value, half), type);
  if (to == DType::boolean) {
    return builder_.CreateCmp(predicate_of(Op::ne, from), value,
                              llvm::Constant::getNullValue(value->getType()));
  }
  if (!is_float(from)) {
    if (!is_float(to)) return builder_.CreateIntCast(value, type, is_signed(from));
    return is_signed(from) ? builder_.CreateSIToFP(value, type) : builder_.CreateUIToFP(value, type);
  }
  if (is_float(to)) return builder_.CreateFPCast(value, type);
  // A narrow type wraps, as in NumPy. Past int64 the result is some number, never poison.
  llvm::Type* wide = type_of(size_of(to) < 4 || to == DType::int32 ? DType::int32 : DType::int64, lanes);
  Value* whole =
      to == DType::uint64 ? builder_.CreateFPToUI(value, wide) : builder_.CreateFPToSI(value, wide);
  return builder_.CreateTrunc(builder_.CreateFreeze(whole), type);
}

Value* Arithmetic::call_library(Expr expr, const std::vector<Value*>& x) {
  invariant(is_library_function(expr->op), "not a function of floats");
  llvm::Type* scalar = type_of(expr.dtype(), 1);
  const std::string name = fmt::format("{}{}", name_of(expr->op), expr.dtype() == DType::float32 ? "f" : "");
  auto* type = llvm::FunctionType::get(scalar, std::vector(x.size(), scalar), false);
  const llvm::FunctionCallee function =
      builder_.GetInsertBlock()->getModule()->getOrInsertFunction(name, type);
  Value* result = x[0];
  for (int lane = 0; lane < expr->lanes; ++lane) {
    std::vector<Value*> arguments = x;
    if (expr->lanes > 1) {
      for (Value*& argument : arguments) argument = builder_.CreateExtractElement(argument, lane);
    }
    llvm::CallInst* call = builder_.CreateCall(function, arguments);
    call->setDoesNotAccessMemory();  // nothing reads errno
    call->setDoesNotThrow();
    result = expr->lanes == 1 ? call : builder_.CreateInsertElement(result, call, lane);
  }
  return result;
}

Value* Arithmetic::combine_lanes(Op combiner, DType dtype, Value* vector) {
  if (dtype == DType::boolean) {
    return combiner == Op::min ? builder_.CreateAndReduce(vector) : builder_.CreateOrReduce(vector);
  }
  const auto combine = [&](Value* a, Value* b) {
    if (combiner == Op::add) return is_float(dtype) ? builder_.CreateFAdd(a, b) : builder_.CreateAdd(a, b);
    if (combiner == Op::mul) return is_float(dtype) ? builder_.CreateFMul(a, b) : builder_.CreateMul(a, b);
    return extreme(combiner, dtype, a, b);
  };
  auto lanes = static_cast<int>(llvm::cast<llvm::FixedVectorType>(vector->getType())->getNumElements());
  for (; lanes % 2 == 0 && lanes > 2; lanes /= 2) {
    std::vector<int> low;
    std::vector<int> high;
    for (int lane = 0; lane < lanes; ++lane) (lane < lanes / 2 ? low : high).push_back(lane);
    Value* first = builder_.CreateShuffleVector(vector, low);
    vector = combine(first, builder_.CreateShuffleVector(vector, high));
  }
  Value* total = builder_.CreateExtractElement(vector, uint64_t{0});
  for (int lane = 1; lane < lanes; ++lane) {
    total = combine(total, builder_.CreateExtractElement(vector, lane));
  }
  return total;
}

}  // namespace ingot
