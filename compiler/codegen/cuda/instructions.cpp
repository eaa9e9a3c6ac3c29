// The operations that are one instruction of PTX, or one for each lane.
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicsNVPTX.h>

#include <array>
#include <vector>

#include "compiler/codegen/arithmetic.hpp"
#include "compiler/codegen/cuda/emitter.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

using llvm::Value;
namespace intrinsic = llvm::Intrinsic;

intrinsic::ID mma_of(DType left, DType right) {
  if (size_of(left) == 4) return intrinsic::nvvm_mma_m16n8k8_row_col_tf32;
  if (size_of(left) == 2) return intrinsic::nvvm_mma_m16n8k16_row_col_f32_f32;
  if (is_signed(left))
    return is_signed(right) ? intrinsic::nvvm_mma_m16n8k32_row_col_s8
                            : intrinsic::nvvm_mma_m16n8k32_row_col_s8_u8;
  return is_signed(right) ? intrinsic::nvvm_mma_m16n8k32_row_col_u8_s8
                          : intrinsic::nvvm_mma_m16n8k32_row_col_u8;
}

}  // namespace

Value* CudaEmitter::instruction_for(Expr expr) {
  const auto each_lane = [&](intrinsic::ID function) {
    return from_lanes(expr, [&](int lane) {
      return builder_.CreateIntrinsic(function, {}, {lane_of(evaluate(expr[0]), lane)});
    });
  };
  switch (expr->op) {
    case Op::shuffle: return shuffled(expr);
    case Op::mma: return tensor_core_product(expr);
    case Op::ldmatrix: return matrices(expr);
    case Op::ex2: return each_lane(intrinsic::nvvm_ex2_approx_ftz_f);
    case Op::rcp: return each_lane(intrinsic::nvvm_rcp_approx_ftz_f);
    case Op::dot:
      return gpu_.compute_capability >= 61 && size_of(expr.dtype()) == 4 * size_of(expr[0].dtype())
                 ? dot_of_bytes(expr)
                 : nullptr;
    case Op::min:
    case Op::max:  // the forms that keep a NaN
      if (gpu_.compute_capability < 80 || expr.dtype() != DType::float32) return nullptr;
      return builder_.CreateBinaryIntrinsic(expr.is(Op::min) ? intrinsic::minimum : intrinsic::maximum,
                                            evaluate(expr[0], expr->lanes), evaluate(expr[1], expr->lanes));
    default: return nullptr;
  }
}

Value* CudaEmitter::assembly(const std::string& text, const char* constraints, llvm::Type* result,
                             llvm::ArrayRef<Value*> operands) {
  std::vector<llvm::Type*> types;
  for (Value* operand : operands) types.push_back(operand->getType());
  llvm::FunctionType* type = llvm::FunctionType::get(result, types, false);
  return builder_.CreateCall(llvm::InlineAsm::get(type, text, constraints, result->isVoidTy()), operands);
}

Value* CudaEmitter::lane_of(Value* vector, int lane) {
  return vector->getType()->isVectorTy() ? builder_.CreateExtractElement(vector, lane) : vector;
}

Value* CudaEmitter::from_lanes(Expr like, llvm::function_ref<Value*(int)> lane_at) {
  if (like->lanes == 1) return lane_at(0);
  Value* vector = llvm::PoisonValue::get(memory_type(like.dtype(), like->lanes));
  for (int lane = 0; lane < like->lanes; ++lane)
    vector = builder_.CreateInsertElement(vector, lane_at(lane), lane);
  return vector;
}

Value* CudaEmitter::as_words(Expr vector, int words) {
  return builder_.CreateBitCast(evaluate(vector, static_cast<int>(4 / size_of(vector.dtype())) * words),
                                llvm_type(builder_, DType::uint32, words));
}

Value* CudaEmitter::shuffled(Expr expr) {
  invariant(size_of(expr.dtype()) == 4, "a shuffle moves 32 bits");
  Value* all_threads = builder_.getInt32(UINT32_MAX);
  Value* last_lane = builder_.getInt32(31);
  Value* moved = builder_.CreateIntrinsic(
      intrinsic::nvvm_shfl_sync_bfly_i32, {},
      {all_threads, as_words(expr[0], 1), builder_.getInt32(*expr[1].as_integer()), last_lane});
  return builder_.CreateBitCast(moved, memory_type(expr.dtype(), 1));
}

// The instruction wants a thread's two registers from different halves of the depth. A sum may take its terms
// in any order, so two neighbours in memory serve as well, as long as both operands agree.
Value* CudaEmitter::tensor_core_product(Expr expr) {
  const auto registers = [&](Expr fragment) {
    std::array<Value*, 2> result{};
    for (int i = 0; Value * &word : result) {
      word = lane_of(as_words(fragment, 2), i++);
      if (fragment.dtype() == DType::float16)
        word = builder_.CreateBitCast(word, llvm::FixedVectorType::get(builder_.getHalfTy(), 2));
      if (fragment.dtype() == DType::float32) {
        word = builder_.CreateIntrinsic(intrinsic::nvvm_f2tf32_rna, {},
                                        {builder_.CreateBitCast(word, builder_.getFloatTy())});
      }
    }
    return result;
  };
  const auto upper = registers(expr[0]);
  const auto lower = registers(expr[1]);
  const auto right = registers(expr[2]);
  std::vector<Value*> arguments{upper[0], lower[0], upper[1], lower[1], right[0], right[1]};
  for (int lane = 0; lane < expr->lanes; ++lane) arguments.push_back(lane_of(evaluate(expr[3]), lane));
  Value* sums = builder_.CreateIntrinsic(mma_of(expr[0].dtype(), expr[2].dtype()), {}, arguments);
  return from_lanes(expr, [&](int lane) { return builder_.CreateExtractValue(sums, lane); });
}

Value* CudaEmitter::matrices(Expr expr) {
  const Expr row = expr[0];
  // Only a guard that has failed masks a row, which is then any that exists.
  const Access first = accesses_of(row, row->lanes).front();
  Value* start = builder_.CreateSelect(first.mask, first.address, address(row, builder_.getInt64(0)));
  Value* words =
      builder_.CreateIntrinsic(expr[1] == true ? intrinsic::nvvm_ldmatrix_sync_aligned_m8n8_x4_trans_b16
                                               : intrinsic::nvvm_ldmatrix_sync_aligned_m8n8_x4_b16,
                               {start->getType()}, {start});
  Value* vector = from_lanes(regroup(DType::uint32, expr),
                             [&](int word) { return builder_.CreateExtractValue(words, word); });
  return builder_.CreateBitCast(vector, memory_type(expr.dtype(), expr->lanes));
}

Value* CudaEmitter::dot_of_bytes(Expr expr) {
  const auto sign = [](Expr bytes) { return is_signed(bytes.dtype()) ? 's' : 'u'; };
  const std::string text = fmt::format("dp4a.{}32.{}32 $0, $1, $2, $3;", sign(expr[0]), sign(expr[1]));
  return from_lanes(expr, [&](int lane) {
    return assembly(text, "=r,r,r,r", builder_.getInt32Ty(),
                    {lane_of(as_words(expr[0], expr->lanes), lane),
                     lane_of(as_words(expr[1], expr->lanes), lane), lane_of(evaluate(expr[2]), lane)});
  });
}

}  // namespace ingot
