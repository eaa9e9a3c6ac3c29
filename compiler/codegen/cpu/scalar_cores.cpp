// What is special to a core with 32-bit registers and no vectors.
#include <llvm/IR/IntrinsicsARM.h>

#include <algorithm>
#include <cstdint>
#include <vector>

#include "compiler/codegen/arithmetic.hpp"
#include "compiler/codegen/cpu/emitter.hpp"
#include "compiler/target/scalar_cores.hpp"

namespace ingot {
namespace {

using llvm::Value;
namespace intrinsic = llvm::Intrinsic;

bool is_short_index(Expr expr) {
  return expr.dtype() == DType::index && expr->lanes == 1 && expr->bounds.low > INT32_MIN &&
         expr->bounds.high <= INT32_MAX;
}

}  // namespace

/// Null if it is nothing special.
Value* CpuEmitter::on_scalar_core(Expr expr) {
  if (expr->lanes > 1) return nullptr;
  if (expr.is(Op::dot)) return dual_multiply_adds(expr);
  if (!expr.is(Op::cast)) return short_index_arithmetic(expr);
  // VCVTR rounds as the FPU's mode says, which is to even.
  const bool rounds =
      expr.dtype() == DType::int32 && expr[0].is(Op::round) && expr[0].dtype() == DType::float32;
  if (!rounds || !has_fpu(target_)) return nullptr;
  Value* bits =
      builder_.CreateIntrinsic(intrinsic::arm_vcvtr, {builder_.getFloatTy()}, {evaluate(expr[0][0])});
  return builder_.CreateBitCast(bits, builder_.getInt32Ty());
}

/// An index has 64 bits, but its bounds mostly show that 32 are enough. LLVM drops the conversions in
/// between.
Value* CpuEmitter::short_index_arithmetic(Expr expr) {
  const bool is_comparing = is_comparison(expr->op);
  const bool may_wrap = expr.is(Op::add) || expr.is(Op::mul);
  const bool is_exact = is_comparing || (expr->op >= Op::div && expr->op <= Op::max);
  if (!(is_comparing || is_short_index(expr)) ||
      !(may_wrap || (is_exact && std::ranges::all_of(expr->operands, is_short_index))))
    return nullptr;
  std::vector<Value*> operands;
  for (const Expr operand : expr->operands)
    operands.push_back(builder_.CreateTrunc(evaluate(operand), builder_.getInt32Ty()));
  Value* result = emit_arithmetic(builder_, expr, operands);
  return is_comparing ? result : builder_.CreateSExt(result, builder_.getInt64Ty());
}

/// Emits nothing and gives false unless the loop can count in 32 bits.
bool CpuEmitter::emit_short_loop(const Stmt& loop) {
  const Expr extent = loop.target[0];
  if (!is_short_index(extent)) return false;
  emit_loop(loop.target, builder_.getInt32(0), builder_.CreateTrunc(evaluate(extent), builder_.getInt32Ty()),
            loop.body);
  return true;
}

/// SXTB16 widens every other byte of a word, and SMLAD adds the products of two such pairs.
Value* CpuEmitter::dual_multiply_adds(Expr product) {
  if (product.dtype() != DType::int32 || size_of(product[0].dtype()) != 1) return nullptr;
  llvm::Type* word = builder_.getInt32Ty();
  Value* sum = evaluate(product[2]);
  for (const int rotation : {0, 8}) {
    const auto pair = [&](Expr bytes) {
      Value* all = builder_.CreateBitCast(evaluate(bytes, 4), word);
      Value* turned =
          builder_.CreateIntrinsic(intrinsic::fshr, {word}, {all, all, builder_.getInt32(rotation)});
      return builder_.CreateIntrinsic(
          is_signed(bytes.dtype()) ? intrinsic::arm_sxtb16 : intrinsic::arm_uxtb16, {}, {turned});
    };
    sum = builder_.CreateIntrinsic(intrinsic::arm_smlad, {}, {pair(product[0]), pair(product[1]), sum});
  }
  return sum;
}

}  // namespace ingot
