// The operations that LLVM would leave to the C library, or take one lane at a time: functions of floats, and
// integer division.
#include "compiler/ir/expr/elementary/functions.hpp"

#include <llvm/IR/Module.h>

#include <string>
#include <vector>

#include "compiler/codegen/arithmetic.hpp"
#include "compiler/codegen/cpu/emitter.hpp"
#include "compiler/codegen/cpu/subroutines.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

using llvm::Value;

/// Whether the hardware computes in `dtype`. If not, the compiler's runtime does, but has no square root.
bool has_arithmetic(const Target& target, DType dtype) {
  return target.arch != "thumbv7em" || target.has(dtype == DType::float32 ? "vfp4d16sp" : "fp64");
}

bool has_rounding(const Target& target, DType dtype) {
  if (target.arch == "x86_64") return target.has("sse4.1");
  return target.arch != "thumbv7em" || (target.has("fp-armv8d16sp") && has_arithmetic(target, dtype));
}

/// Gives `function` the body `kernel`. Its parameters and its result pass through the kernel's buffers.
void define(llvm::Function& function, const Kernel& kernel, const Target& target) {
  llvm::IRBuilder<> builder(llvm::BasicBlock::Create(function.getContext(), "", &function));
  CpuEmitter emitter(builder, target, false);
  Value* slot = nullptr;
  for (unsigned i = 0; i < kernel.buffers.size(); ++i) {
    slot = emitter.allocate(function.getReturnType(), 1);
    emitter.bind_buffer(kernel.buffers[i].name, slot);
    if (i < function.arg_size()) builder.CreateStore(function.getArg(i), slot);
  }
  emitter.emit_block(kernel.body);
  builder.CreateRet(builder.CreateLoad(function.getReturnType(), slot));
}

}  // namespace

/// Null if `expr` needs no library.
Value* CpuEmitter::without_libm(Expr expr) {
  if (!is_float(expr.dtype())) return nullptr;
  switch (expr->op) {
    case Op::mod: return call_subroutine(expr);
    case Op::sqrt: return has_arithmetic(target_, expr.dtype()) ? nullptr : call_subroutine(expr);
    case Op::floor:
    case Op::ceil:
    case Op::round:
      return has_rounding(target_, expr.dtype())
                 ? nullptr
                 : evaluate(elementary::rounded(expr->op, expr[0]), expr->lanes);
    default: return is_library_function(expr->op) ? library_function(expr) : nullptr;
  }
}

Value* CpuEmitter::library_function(Expr call) {
  if (target_.prefers_size || !has_arithmetic(target_, DType::float64)) return call_subroutine(call);
  if (call.is(Op::pow) && call.dtype() == DType::float32)
    return evaluate(elementary::pow_through_float64(call[0], call[1]), call->lanes);
  if (!elementary::is_periodic(call->op)) return evaluate(elementary::expanded(call), call->lanes);

  // Huge angles are rare, and reducing them takes several times the code.
  const Expr is_huge = abs(call[0]) > elementary::largest_moderate_angle;
  Value* const moderate = evaluate(elementary::of_moderate_angle(call->op, call[0]));
  Value* const huge_lanes = evaluate(is_huge);
  const auto mixed = [&] { return builder_.CreateSelect(huge_lanes, call_subroutine(call), moderate); };
  return branch(evaluate(reduce_lanes(Op::max, is_huge)), mixed, [&] { return moderate; });
}

/// Each unit has a copy of its own, since the units of a fleet are for different CPUs.
Value* CpuEmitter::call_subroutine(Expr call) {
  std::vector<Value*> arguments;
  for (const Expr operand : call->operands) arguments.push_back(evaluate(operand, call->lanes));
  llvm::Function* caller = builder_.GetInsertBlock()->getParent();
  const std::string name =
      fmt::format("ingot.{}.{}x{}", name_of(call->op), name_of(call.dtype()), call->lanes);
  llvm::Function* function = caller->getParent()->getFunction(name);
  if (function == nullptr) {
    llvm::Type* value = llvm_type(builder_, call.dtype(), call->lanes);
    function =
        llvm::Function::Create(llvm::FunctionType::get(value, std::vector(arguments.size(), value), false),
                               llvm::GlobalValue::InternalLinkage, name, caller->getParent());
    // The width of vectors decides how they are passed.
    function->addFnAttrs(llvm::AttrBuilder(caller->getContext(), caller->getAttributes().getFnAttrs()));
    function->setDoesNotAccessMemory();
    function->setWillReturn();
    define(*function, subroutine_for(call->op, call.dtype(), call->lanes), target_);
  }
  return builder_.CreateCall(function, arguments);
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
