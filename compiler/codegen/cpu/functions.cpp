// The operations that LLVM would take one lane at a time: the C library's functions, and integer division.
#include "compiler/ir/expr/elementary/functions.hpp"
#include "compiler/codegen/arithmetic.hpp"
#include "compiler/codegen/cpu/emitter.hpp"

namespace ingot {

using llvm::Value;

Value* CpuEmitter::library_function(Expr call) {
  if (!elementary::is_periodic(call->op)) return evaluate(elementary::expanded(call), call->lanes);

  // Huge angles are rare, and reducing them takes several times the code.
  const Expr is_huge = abs(call[0]) > elementary::largest_moderate_angle;
  Value* const moderate = evaluate(elementary::of_moderate_angle(call->op, call[0]));
  Value* const huge_lanes = evaluate(is_huge);
  Value* const angles = evaluate(call[0]);
  const auto mixed = [&] {
    return builder_.CreateSelect(huge_lanes, emit_arithmetic(builder_, call, {angles}), moderate);
  };
  return branch(evaluate(reduce_lanes(Op::max, is_huge)), mixed, [&] { return moderate; });
}

/// A float that holds both integers gives a quotient that truncates to theirs.
Value* CpuEmitter::narrow_division(Expr expr) {
  const DType dtype = expr.dtype();
  if (!is_integer(dtype) || size_of(dtype) > 4 || expr->lanes == 1 || expr[1].is(Op::constant))
    return nullptr;
  const DType real = size_of(dtype) == 4 ? DType::float64 : DType::float32;
  const Expr a = expr[0];
  const Expr b = expr[1];
  if (expr.is(Op::mod)) return evaluate(select(eq(b, 0), 0, a - a / b * b));
  Expr quotient = cast(dtype, cast(real, a) / cast(real, b));
  if (is_signed(dtype)) quotient = select(eq(b, -1), -a, quotient);  // the lowest integer wraps
  return evaluate(select(eq(b, 0), 0, quotient));
}

/// LLVM would move arithmetic on widened halves back into float16, in which x86 has no vectors.
Value* CpuEmitter::widened_half(Expr expr) {
  Value* wide = Emitter::compute(expr);
  return builder_.CreateArithmeticFence(wide, wide->getType());
}

}  // namespace ingot
